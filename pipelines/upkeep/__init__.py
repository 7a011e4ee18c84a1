"""What keeps a deployment right while nobody watches: which months need a run, and telling of runs that fail.

Dagster's sensors and the commands share it, so it knows no orchestrator.
"""
