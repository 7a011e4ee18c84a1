"""A review in words: what happened, and what to change."""
