"""The job that diagnoses a month too large for a sensor's tick. It leaves its answer in a tag of its run."""

import json
import math
import time
from datetime import UTC, datetime

import dagster as dg

from pipelines.orchestration.namespace import Namespace
from pipelines.runs.repair import Diagnosis, diagnose

_ANSWER_TAG = "bandwatch/diagnosis"


class SourceCheck:
    def __init__(self, names: Namespace) -> None:
        @dg.op(name=names.name("diagnose_month"), config_schema={"month": str}, out=dg.Out(dg.Nothing))
        def diagnose_month(context: dg.OpExecutionContext) -> None:
            start, found = time.monotonic(), diagnose(names.monitor, context.op_config["month"])
            answer = json.dumps([found, round(time.monotonic() - start, 1)])
            context.instance.add_run_tags(context.run.run_id, {_ANSWER_TAG: answer})

        @dg.job(name=names.name("source_check"), tags=names.run_tags, executor_def=dg.in_process_executor)
        def source_check() -> None:
            """Sees whether a large month needs a run, for `self_repair`. It stores and sends nothing."""
            diagnose_month()

        self.job, self._op, self._tags = source_check, diagnose_month.name, names.run_tags

    def request(self, month: str) -> dg.RunRequest:
        config = {"ops": {self._op: {"config": {"month": month}}}}
        return dg.RunRequest(job_name=self.job.name, run_config=config)

    def answer(self, instance: dg.DagsterInstance, month: str, asked_at: float) -> tuple[Diagnosis, float]:
        """What the run that was asked for found, and the seconds that it took."""
        # SQLite keeps a run's time to the second.
        since = datetime.fromtimestamp(asked_at - 1, UTC)
        for run in instance.get_runs(
            dg.RunsFilter(job_name=self.job.name, tags=self._tags, created_after=since)
        ):
            if run.run_config == self.request(month).run_config and _ANSWER_TAG in run.tags:
                found, seconds = json.loads(run.tags[_ANSWER_TAG])
                return Diagnosis(*found), seconds
        return Diagnosis(
            "unchecked", f"{month} could not be checked. {self.job.name} did not finish."
        ), math.inf
