"""The calibration exam."""
