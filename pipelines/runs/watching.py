"""The old name, until the asset has moved."""

from pipelines.runs.watch import watch as watch
