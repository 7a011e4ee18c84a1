"""The Dagster code location: `defs`, built from the settings that `bandwatch` would use."""

from pipelines.orchestration.assembly import build_definitions
from pipelines.settings.file import load_settings

defs = build_definitions(load_settings())
