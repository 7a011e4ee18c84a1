"""Dagster's assets and automation, and the Airflow DAG: thin, on top of `pipelines.runs`."""
