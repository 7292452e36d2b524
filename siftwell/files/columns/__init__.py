"""Which columns of a file are read, and what their cells mean."""
