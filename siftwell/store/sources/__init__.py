"""What outlives a job within a source."""
