apiVersion: v2
name: siftwell
description: Scores reviews in bulk and sifts out the doubtful ones for people
version: 0.3.0
appVersion: "0.3.0"
