"""Noticing when a source's reviews stop looking as they did."""
