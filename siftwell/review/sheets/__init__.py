"""The review queue out to files, and verdicts back in."""
