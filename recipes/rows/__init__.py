"""Training rows that are put together from others, or from patterns."""
