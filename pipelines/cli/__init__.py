"""The commands, which are thin, and how they print."""
