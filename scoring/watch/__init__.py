"""The test behind early warnings, and its tables for the month so far."""
