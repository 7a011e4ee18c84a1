"""What to raise, its lifecycle, and delivery to the channels."""
