"""The Bandwatch application. Only `pipelines.definitions` is public."""
