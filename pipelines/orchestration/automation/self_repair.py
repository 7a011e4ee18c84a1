"""Catches up missed months, and scores recent ones again when their source rows change."""

import json
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

import dagster as dg

from pipelines.common.errors import BandwatchError
from pipelines.common.months import add_months, month_range
from pipelines.monitor import Monitor
from pipelines.orchestration.automation.schedule import SCHEDULE, Job, last_settled_month, settles_at
from pipelines.orchestration.execution.job import PARTITION_TAG
from pipelines.orchestration.internals import tick_is_owed
from pipelines.settings.first_month import first_month
from pipelines.settings.model import Settings
from pipelines.snapshots.fingerprint import month_fingerprint
from scoring.schema.rules import parse_duration
from scoring.schema.sources import BANDS, PROBABILITIES

REASON_TAG = "bandwatch/repair"
MOST_TRIES = 3
# Without Dagster's run monitoring a killed run stays "started", and must not hold repairs back for good.
_ABANDONED_AFTER = timedelta(hours=2)
_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED")]


@dataclass
class _Watch:
    """What the cursor keeps for a month: the last look, and the tries at one state of its data."""

    checked_at: float = 0
    state: str = ""
    tries: int = 0


def tick_seconds(settings: Settings) -> int:
    return int(min(60, max(1, parse_duration(settings.schedule.recheck_every).total_seconds())))


def self_repair_sensor(monitor: Monitor, job: Job) -> dg.SensorDefinition:
    settings = monitor.settings

    @dg.sensor(
        job=job,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=tick_seconds(settings),
    )
    def self_repair(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs a recent month that was missed, was left unfinished, or whose source rows have changed."""
        now = datetime.now(UTC)
        stored = json.loads(context.cursor or "{}")
        watches = {month: _Watch(**stored.get(month, {})) for month in _months_in_reach(settings, now)}
        result = _Repair(monitor, context.instance, now).next_step(watches)
        context.update_cursor(json.dumps({month: asdict(watch) for month, watch in watches.items()}))
        return result

    return self_repair


def _months_in_reach(settings: Settings, now: datetime) -> list[str]:
    last = last_settled_month(settings, now)
    return month_range(
        max(add_months(last, 1 - settings.schedule.look_back_months), first_month(settings)), last
    )


class _Repair:
    """One tick. It starts one run at most, and only while no other is under way, so months go in order."""

    def __init__(self, monitor: Monitor, instance: dg.DagsterInstance, now: datetime) -> None:
        self.monitor, self.instance, self.now = monitor, instance, now
        self.settings, self.store = monitor.settings, monitor.store

    def next_step(self, watches: dict[str, _Watch]) -> dg.RunRequest | dg.SkipReason:
        # In this order: once the schedule's tick is over, its run can be seen.
        if self._schedule_is_about_to_run() or self._run_under_way():
            return dg.SkipReason("Waiting for a run that is due or under way.")
        due = [month for month, watch in watches.items() if self._is_due(month, watch)]
        unfinished = self.monitor.ledger.unfinished_months() if due else set()
        scored = set(self.store.months()) if due else set()
        # Gaps first, oldest first. Then the month that has waited longest.
        due.sort(key=lambda m: watches[m].checked_at if m in scored - unfinished else -1)
        for month in due:
            watch = watches[month]
            watch.checked_at = self.now.timestamp()
            try:
                if month in scored:
                    return self._recheck(month, watch, month in unfinished)
                if self._follows_data(month, scored) or self._has_forecasts(month):
                    return _try(month, watch, "missed", "it was never scored")
            except BandwatchError as error:
                return dg.SkipReason(f"{month} could not be checked. {error}")
        return dg.SkipReason("Nothing to repair.")

    def _recheck(self, month: str, watch: _Watch, unfinished: bool) -> dg.RunRequest | dg.SkipReason:
        revision = self.store.revisions([month]).query("current").iloc[0]
        fingerprint = month_fingerprint(self.monitor.read_month, month)
        state = f"{revision['revision']}:{fingerprint}"
        if fingerprint == revision["fingerprint"]:
            if unfinished:
                return _try(month, watch, state, "its alerts are behind its results")
            watch.state = ""
            return dg.SkipReason(f"{month} is unchanged.")
        if not self._has_forecasts(month):
            # More likely the warehouse's retention than a correction.
            return dg.SkipReason(f"{month} has no forecasts in the warehouse; its results are kept.")
        return _try(month, watch, state, "its source rows changed")

    def _is_due(self, month: str, watch: _Watch) -> bool:
        runs = self.instance.get_run_records(dg.RunsFilter(tags={PARTITION_TAG: month}), limit=1)
        last = max([watch.checked_at, *(run.update_timestamp.timestamp() for run in runs)])
        return (
            self.now.timestamp() - last
            >= parse_duration(self.settings.schedule.recheck_every).total_seconds()
        )

    def _follows_data(self, month: str, scored: set[str]) -> bool:
        """An empty month is a fault only in a deployment that was running with data until then."""
        earlier = [other for other in scored if other < month]
        return add_months(month, -1) in scored and not self.store.read("rows", earlier).empty

    def _has_forecasts(self, month: str) -> bool:
        for source in (BANDS, PROBABILITIES):
            with closing(self.monitor.read_month(source, month)) as chunks:  # type: ignore[type-var]
                if next(chunks, None) is not None:
                    return True
        return False

    def _run_under_way(self) -> bool:
        runs = self.instance.get_runs(
            dg.RunsFilter(statuses=_UNDER_WAY, updated_after=self.now - _ABANDONED_AFTER)
        )
        return any(PARTITION_TAG in run.tags for run in runs)

    def _schedule_is_about_to_run(self) -> bool:
        """After downtime the schedule makes up its newest tick, at the moment this sensor wakes too."""
        due = settles_at(self.settings, last_settled_month(self.settings, self.now)).timestamp()
        return tick_is_owed(self.instance, SCHEDULE, due)


def _try(month: str, watch: _Watch, state: str, reason: str) -> dg.RunRequest | dg.SkipReason:
    tries = watch.tries if watch.state == state else 0
    if tries >= MOST_TRIES:
        return dg.SkipReason(f"Gave up on {month} after {tries} runs. Run `bandwatch run --month {month}`.")
    watch.state, watch.tries = state, tries + 1
    return dg.RunRequest(partition_key=month, tags={REASON_TAG: reason})
