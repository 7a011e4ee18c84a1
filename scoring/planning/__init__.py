"""What a planner decides on, from stored sums: corrected bands, costs, a range of months, and comparisons."""
