"""The verdict, coverage bounds, proper scores and metrics. Nothing here pairs or groups source rows."""
