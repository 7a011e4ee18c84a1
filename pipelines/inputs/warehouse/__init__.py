"""Reading the source tables, and loading files into them."""
