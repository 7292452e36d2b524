"""From text to the rows of an embedding."""
