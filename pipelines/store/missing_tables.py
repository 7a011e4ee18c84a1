"""Moved to `reviews`."""

from pipelines.store.reviews import describe_missing_tables as describe_missing_tables
