"""The sensor that applies the repair policy. It decides only when a month is checked, and where.

A check that is too slow for a tick is made by the job `source_check`, which answers in a tag of its run.
"""

import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import dagster as dg
from pydantic import TypeAdapter

from pipelines.common import clock
from pipelines.common.background import OutOfTimeError, call_within
from pipelines.orchestration.automation.schedule import SCHEDULE
from pipelines.orchestration.execution.job import MONTHLY_JOB, REASON_TAG, Job
from pipelines.orchestration.internals import tick_is_owed
from pipelines.orchestration.namespace import Namespace
from pipelines.runs.repair import Attempts, Diagnosis, decide_repair, diagnose
from pipelines.settings.months import last_settled_month, settled_months, settles_at
from scoring.schema.periods import parse_duration

_CHECK_JOB, _MONTH_TAG, _ANSWER_TAG = "source_check", "bandwatch/checked_month", "bandwatch/diagnosis"
# Without Dagster's run monitoring a killed run stays "started", and must not hold repairs back for good.
_ABANDONED_AFTER = timedelta(hours=2)
_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED")]


@dataclass
class _Memory(Attempts):
    """What the cursor keeps for a month. It is `awaited` until the answer of `source_check` has been read."""

    checked_at: float = 0
    awaited: bool = False


_CURSOR = TypeAdapter(dict[str, _Memory])


def self_repair_definitions(names: Namespace, job: Job) -> dg.Definitions:
    @dg.op(name=names.name("diagnose_month"), out=dg.Out(dg.Nothing))
    def diagnose_month(context: dg.OpExecutionContext) -> None:
        found = diagnose(names.monitor, context.run.tags[_MONTH_TAG])
        context.instance.add_run_tags(context.run.run_id, {_ANSWER_TAG: json.dumps(found)})

    @dg.job(name=names.name(_CHECK_JOB), tags=names.run_tags, executor_def=dg.in_process_executor)
    def source_check() -> None:
        """Started by `self_repair`, to see whether a large month needs a run. It stores and sends nothing."""
        diagnose_month()

    @dg.sensor(jobs=[job, source_check], **names.sensor("self_repair"))
    def self_repair(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs a recent month that was missed, was left unfinished, or whose source rows have changed."""
        stored = _CURSOR.validate_json(context.cursor or "{}")
        months = settled_months(names.settings, clock.now(), names.settings.schedule.look_back_months)
        memories = {month: stored.get(month, _Memory()) for month in months}
        result = _next_step(names, context, memories)
        context.update_cursor(_CURSOR.dump_json(memories).decode())
        return result

    return dg.Definitions(sensors=[self_repair], jobs=[source_check])


def _next_step(
    names: Namespace, context: dg.SensorEvaluationContext, memories: dict[str, _Memory]
) -> dg.RunRequest | dg.SkipReason:
    """Start one run at most, and only while no other is under way, so that months go in order."""
    instance, now, said = context.instance, clock.now(), []
    if _must_wait(names, context, now):
        return dg.SkipReason("Waiting for a run that is due or under way.")
    # Dagster abandons a tick after this variable's seconds, and its cursor with it.
    seconds = float(os.environ.get("DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS") or 60) / 3
    since = now - parse_duration(names.settings.schedule.recheck_every)
    for month, memory in sorted(memories.items(), key=lambda one: (not one[1].awaited, one[1].checked_at)):
        if memory.awaited:
            found = _read_answer(names, instance, month, memory.checked_at)
        elif memory.checked_at > since.timestamp() or names.runs_of(instance, month, updated_after=since):
            continue
        else:
            try:
                found = call_within(seconds, partial(diagnose, names.monitor, month))
            except OutOfTimeError:
                memory.checked_at, memory.awaited = now.timestamp(), True
                return dg.RunRequest(job_name=names.name(_CHECK_JOB), tags={_MONTH_TAG: month})
        memory.checked_at, memory.awaited = now.timestamp(), False
        found = decide_repair(names.monitor, month, found, memory)
        if found.outcome == "run":
            tags = {REASON_TAG: found.reason}
            return dg.RunRequest(job_name=names.name(MONTHLY_JOB), partition_key=month, tags=tags)
        said.append(found.reason)
        if (clock.now() - now).total_seconds() > seconds / 4:
            break
    return dg.SkipReason(" ".join(said) or "Nothing to repair.")


def _must_wait(names: Namespace, context: dg.SensorEvaluationContext, now: datetime) -> bool:
    """After downtime the schedule makes up its newest tick, at the moment that this sensor wakes too."""
    due = settles_at(names.settings, last_settled_month(names.settings, now))
    # Asked first: once the schedule's tick is over, its run can be seen.
    if tick_is_owed(context, names.name(SCHEDULE), due.timestamp()):
        return True
    recent = dg.RunsFilter(statuses=_UNDER_WAY, updated_after=now - _ABANDONED_AFTER)
    return any(map(names.owns, context.instance.get_runs(recent)))


def _read_answer(names: Namespace, instance: dg.DagsterInstance, month: str, asked_at: float) -> Diagnosis:
    # SQLite keeps a run's time to the second.
    since = datetime.fromtimestamp(asked_at - 1, UTC)
    for run in instance.get_runs(
        dg.RunsFilter(tags={**names.run_tags, _MONTH_TAG: month}, created_after=since)
    ):
        if _ANSWER_TAG in run.tags:
            return Diagnosis(*json.loads(run.tags[_ANSWER_TAG]))
    return Diagnosis("unchecked", f"{month} could not be checked. {names.name(_CHECK_JOB)} did not finish.")
