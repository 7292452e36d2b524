"""What a source's reviews say over time, and warning when more of them complain."""
