"""Results and messages, as the terminal shows them."""
