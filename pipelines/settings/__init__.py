"""The validated settings, a file per family of sections, and how they are read."""
