"""What the data looks like: source and result columns, the rules, levels, names and the typed conversion."""
