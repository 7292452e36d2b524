"""The SQL of revision 0011, which is too long for one file."""
