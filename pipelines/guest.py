"""Bandwatch in a Dagster deployment of your own: a factory of definitions, and the same as a Component."""

import os
from pathlib import Path

import dagster as dg

from pipelines.orchestration.assembly import build_definitions
from pipelines.runs.failed_runs import load_settings_or_alert
from pipelines.settings.file import load_settings

__all__ = ["BandwatchComponent", "bandwatch_definitions"]


def bandwatch_definitions(config: str | Path | None = None, *, own_location: bool = False) -> dg.Definitions:
    """One monitor's assets, checks, jobs, schedules and sensors, to merge with yours.

    Args:
        config: Its settings file. Default: the one that the `bandwatch` command would read.
        own_location: They are a code location's only definitions, so they may set its default executor.
    """
    # Without its definitions a daemon would fall silent. Without DAGSTER_HOME, as in CI, there is no daemon.
    load = load_settings_or_alert if os.environ.get("DAGSTER_HOME") else load_settings
    return build_definitions(load(Path(config) if config else None), own_location)


class BandwatchComponent(dg.Component, dg.Model, dg.Resolvable):
    """Scores forecast bands against realised demand each month, and alerts on overconfident agents.

    `config` is the monitor's settings file, relative to the folder of `defs.yaml`.
    """

    config: str = "bandwatch.toml"

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return bandwatch_definitions(context.path / self.config)
