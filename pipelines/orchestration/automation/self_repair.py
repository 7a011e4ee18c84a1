"""The sensor that applies the repair policy. It decides only when a month is checked, and by whom."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import partial

import dagster as dg

from pipelines.common import clock
from pipelines.common.background import OutOfTimeError, call_within
from pipelines.orchestration.automation.schedule import SCHEDULE
from pipelines.orchestration.automation.source_check import SourceCheck
from pipelines.orchestration.execution.job import MONTHLY_JOB, REASON_TAG, Job
from pipelines.orchestration.internals import tick_is_owed
from pipelines.orchestration.namespace import Namespace
from pipelines.runs.repair import DAEMON_PATIENCE, Attempts, Diagnosis, decide_repair, diagnose
from pipelines.settings.settling import last_settled_month, settled_months, settles_at
from scoring.schema.rules import parse_duration

# Without Dagster's run monitoring a killed run stays "started", and must not hold repairs back for good.
_ABANDONED_AFTER = timedelta(hours=2)
_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED")]


@dataclass
class _Memory(Attempts):
    """What the cursor keeps for a month.

    Attributes:
        is_slow: Its check does not fit in a tick, so the job `source_check` makes it.
        awaited: That job has been asked, and its answer not yet read.
    """

    checked_at: float = 0
    is_slow: bool = False
    awaited: bool = False


def self_repair_definitions(names: Namespace, job: Job) -> dg.Definitions:
    check = SourceCheck(names)

    @dg.sensor(jobs=[job, check.job], **names.sensor("self_repair"))
    def self_repair(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs a recent month that was missed, was left unfinished, or whose source rows have changed."""
        tick, stored = _Tick(names, check, context), json.loads(context.cursor or "{}")
        months = settled_months(names.settings, tick.now, names.settings.schedule.look_back_months)
        memories = {month: _Memory(**stored.get(month, {})) for month in months}
        result = tick.next_step(memories)
        context.update_cursor(json.dumps({month: asdict(memory) for month, memory in memories.items()}))
        return result

    return dg.Definitions(sensors=[self_repair], jobs=[check.job])


class _Tick:
    """It starts one run at most, and only while no other is under way, so months go in order."""

    def __init__(self, names: Namespace, check: SourceCheck, context: dg.SensorEvaluationContext) -> None:
        self.names, self.check, self.context = names, check, context
        self.now = clock.now()
        # Dagster abandons a tick after this variable's seconds, and its cursor with it.
        self.seconds_to_check = float(os.environ.get("DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS") or 60) / 3

    def next_step(self, memories: dict[str, _Memory]) -> dg.RunRequest | dg.SkipReason:
        # In this order: once the schedule's tick is over, its run can be seen.
        if self._schedule_is_about_to_run() or self._run_under_way():
            return dg.SkipReason("Waiting for a run that is due or under way.")
        due = [month for month, memory in memories.items() if memory.awaited or self._is_due(month, memory)]
        said = []
        for month in sorted(due, key=lambda month: (not memories[month].awaited, memories[month].checked_at)):
            memory = memories[month]
            found = self._diagnose(month, memory)
            memory.checked_at, memory.awaited = self.now.timestamp(), found is None
            step = self._act(month, memory, found) if found else self.check.request(month)
            if isinstance(step, dg.RunRequest):
                return step
            said.append(step)
            if clock.now().timestamp() - self.now.timestamp() > self.seconds_to_check / 4:
                break
        return dg.SkipReason(" ".join(said) or "Nothing to repair.")

    def _diagnose(self, month: str, memory: _Memory) -> Diagnosis | None:
        """None if that is for the job to do."""
        if memory.awaited:
            found, seconds = self.check.answer(self.context.instance, month, memory.checked_at)
            memory.is_slow = seconds > self.seconds_to_check
            return found
        if memory.is_slow:
            return None
        try:
            return call_within(self.seconds_to_check, partial(diagnose, self.names.monitor, month))
        except OutOfTimeError:
            return None

    def _act(self, month: str, memory: _Memory, found: Diagnosis) -> dg.RunRequest | str:
        found = decide_repair(self.names.monitor, month, found, memory, DAEMON_PATIENCE)
        if found.outcome != "run":
            return found.reason
        job = self.names.name(MONTHLY_JOB)
        return dg.RunRequest(job_name=job, partition_key=month, tags={REASON_TAG: found.reason})

    def _is_due(self, month: str, memory: _Memory) -> bool:
        since = self.now - parse_duration(self.names.settings.schedule.recheck_every)
        return memory.checked_at <= since.timestamp() and not self.names.runs_of(
            self.context.instance, month, updated_after=since
        )

    def _run_under_way(self) -> bool:
        recent = dg.RunsFilter(statuses=_UNDER_WAY, updated_after=self.now - _ABANDONED_AFTER)
        return any(map(self.names.owns, self.context.instance.get_runs(recent)))

    def _schedule_is_about_to_run(self) -> bool:
        """After downtime the schedule makes up its newest tick, at the moment this sensor wakes too."""
        due = settles_at(self.names.settings, last_settled_month(self.names.settings, self.now))
        return tick_is_owed(self.context, self.names.name(SCHEDULE), due.timestamp())
