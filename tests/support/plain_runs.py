"""What `run` and `catch-up` get in place of the Dagster job, in tests that are not about Dagster."""

import uuid
from contextlib import contextmanager

from pipelines.cli.dagster_runs import Ended
from pipelines.common.errors import BandwatchError
from pipelines.runs.month import plan_month, publish_month, send_alerts, tally_month
from pipelines.runs.reports import refresh_reports, write_report
from pipelines.store.keeping import Kept


@contextmanager
def month_runner(monitor, repair, replace):
    def run(month, notify, more_follow):
        outcome = None
        try:
            plan = plan_month(monitor, month, str(uuid.uuid4()), is_repair=bool(repair))
            stored = publish_month(monitor, plan, [tally_month(monitor, plan)], notify, replace=replace)
            outcome = _in_words(month, stored)
            write_report(monitor, month)
            send_alerts(monitor, month, notify)
            if not more_follow:
                refresh_reports(monitor)
        except BandwatchError as error:
            return Ended(outcome, error)
        return Ended(outcome, None)

    yield run


def _in_words(month, stored):
    if isinstance(stored, Kept):
        return stored.reason
    return f"{month}: revision {stored.revision}" + ("" if stored.changed else " (unchanged)")
