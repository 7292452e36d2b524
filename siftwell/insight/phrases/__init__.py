"""Finding the phrases that set some reviews apart from others, in any language."""
