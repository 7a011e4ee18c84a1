"""The monthly job: its partitions, its run tags, and how its steps retry."""

import sys

import dagster as dg

from pipelines.settings.first_month import first_month
from pipelines.settings.model import Settings

MONTHLY_JOB = "monthly"
PARTITION_TAG = "dagster/partition"
# "true" or "false". Without it, only the last complete month notifies.
NOTIFY_TAG = "bandwatch/notify"
# The `[scoring]` settings as JSON, for a run that was given other ones than the file's.
SCORING_TAG = "bandwatch/scoring"


class _UnlessInterrupted(dg.RetryPolicy):
    """Dagster retries an interrupted step too, so that neither Ctrl-C nor the UI could stop a run."""

    def calculate_delay(self, attempt_num: int) -> float:
        if isinstance(error := sys.exception(), dg.DagsterExecutionInterruptedError | KeyboardInterrupt):
            raise error
        return super().calculate_delay(attempt_num)


RETRY = _UnlessInterrupted(max_retries=3, delay=1, backoff=dg.Backoff.EXPONENTIAL)


def monthly_partitions(settings: Settings) -> dg.TimeWindowPartitionsDefinition:
    """The complete months. Their keys are YYYY-MM."""
    return dg.MonthlyPartitionsDefinition(first_month(settings), timezone=settings.timezone, fmt="%Y-%m")
