"""What the scores say about a source."""
