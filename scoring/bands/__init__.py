"""From bands and demand to result tables: pairing, sums per series, the tally, and each table."""
