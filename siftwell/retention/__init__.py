"""Erasing reviews and pruning old jobs."""
