"""Models by name: finding, comparing and promoting them."""
