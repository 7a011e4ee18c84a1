"""Users' files, read into the canonical columns."""
