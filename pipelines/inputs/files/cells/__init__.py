"""A table of cells, and its cells as names, numbers and times."""
