"""The human loop: items out to desks and sheets, verdicts back in, and how far they agree."""
