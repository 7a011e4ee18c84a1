"""From the tally of bands and demand to the result tables, with a file for each table."""
