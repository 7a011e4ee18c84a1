"""What Dagster's pages show of a month: metadata, tables and column descriptions."""
