"""How much to hold for the next weeks: rows become `days`, days become `windows`, and those the `table`."""
