"""The Dagster code location: `defs`, built from the settings that `bandwatch` would use."""

from pipelines.guest import bandwatch_definitions

defs = bandwatch_definitions(own_location=True)
