"""What `run` and `catch-up` get in place of the Dagster job, in tests that are not about Dagster."""

from contextlib import contextmanager

from pipelines.cli.dagster_runs import Ended
from pipelines.common.errors import BandwatchError
from pipelines.runs.month import deliver_month, score_month
from pipelines.store.keeping import Kept


@contextmanager
def month_runner(monitor, repair, replace):
    def run(month, run_id, notify, more_follow):
        outcome = None
        try:
            outcome = _in_words(month, score_month(monitor, month, notify, replace, bool(repair), run_id))
            deliver_month(monitor, month, notify)
        except BandwatchError as error:
            return Ended(outcome, error)
        return Ended(outcome, None)

    yield run


def _in_words(month, stored):
    if isinstance(stored, Kept):
        return stored.reason
    return f"{month}: revision {stored.revision}" + ("" if stored.changed else " (unchanged)")
