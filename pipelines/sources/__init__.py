"""Systems that give rows in place of the warehouse. Each has a file or folder, and a field of `Settings`."""
