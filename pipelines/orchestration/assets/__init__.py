"""The assets and checks. Each is a few lines on top of `pipelines.runs`."""
