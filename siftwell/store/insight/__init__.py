"""The queries behind drift and trends."""
