"""Dagster assets, checks, resources, the schedule and sensors."""
