"""Which tool wrote a table, and so which of its columns is which."""
