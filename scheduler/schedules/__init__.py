"""Scoring a source again and again: plans, slots and runs."""
