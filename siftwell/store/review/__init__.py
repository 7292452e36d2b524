"""The review queue and its verdicts."""
