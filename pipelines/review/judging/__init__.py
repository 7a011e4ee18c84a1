"""What the figures amount to: the status of each agent, and whether an earlier fault is over."""
