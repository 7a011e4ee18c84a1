"""A month's source rows as Parquet files that workers share, and scoring them a batch at a time."""
