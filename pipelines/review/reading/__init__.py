"""Reads a judged month into the review that pages, checks and alerts present."""
