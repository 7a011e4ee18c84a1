"""One monitor's place in a Dagster deployment that it may share: its names, its partitions and its runs."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from pipelines.orchestration.execution.job import MONITOR_TAG, PARTITION_TAG, RETRY, monthly_partitions
from pipelines.runs.monitor import Monitor
from scoring.schema.periods import parse_duration
from scoring.schema.sources import SOURCES

MONTHLY_ASSETS = (*SOURCES, "scorecards", "trends", "alerts", "report", "corrections")


class Namespace:
    """Without `dagster.key_prefix`, every name stays as it is given."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.settings = monitor, monitor.settings
        self.partitions = monthly_partitions(self.settings)
        self._prefix = self.settings.dagster.key_parts
        self.run_tags = {MONITOR_TAG: "/".join([self.settings.deployment, *self._prefix])}

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self._prefix, asset])

    def name(self, name: str) -> str:
        """Of a job, op, group, schedule, sensor or resource."""
        return "_".join([*self._prefix, name])

    def asset(self, name: str, group: str, deps: Iterable[str | dg.AssetDep] = ()) -> dict[str, Any]:
        """Arguments of `dg.asset`. A dependency given by name is an asset of ours."""
        keys = [self.key(dep) if isinstance(dep, str) else dep for dep in deps]
        return {"key": self.key(name), "group_name": self.name(group), "deps": keys}

    def monthly_asset(self, name: str, group: str, deps: Iterable[str | dg.AssetDep] = ()) -> dict[str, Any]:
        return self.asset(name, group, deps) | {"partitions_def": self.partitions, "retry_policy": RETRY}

    def sensor(self, name: str) -> dict[str, Any]:
        """Arguments of `dg.sensor`."""
        seconds = parse_duration(self.settings.schedule.recheck_every).total_seconds()
        return {
            "name": self.name(name),
            "default_status": dg.DefaultSensorStatus.RUNNING,
            "minimum_interval_seconds": int(min(60, max(1, seconds))),
        }

    def owns(self, run: dg.DagsterRun) -> bool:
        """A job's runs carry its tags. Materialize and backfills run no job of ours, and name assets."""
        tagged = self.run_tags.items() <= run.tags.items()
        return tagged or not {*map(self.key, MONTHLY_ASSETS)}.isdisjoint(run.asset_selection or ())

    def month_of(self, run: dg.DagsterRun) -> str | None:
        """The month that a run is about, if it is this monitor's."""
        return run.tags.get(PARTITION_TAG) if self.owns(run) else None

    def runs_of(self, instance: dg.DagsterInstance, month: str, **filters: Any) -> list[dg.RunRecord]:
        """This monitor's runs of a month, newest first."""
        records = instance.get_run_records(dg.RunsFilter(tags={PARTITION_TAG: month}, **filters))
        return [record for record in records if self.owns(record.dagster_run)]
