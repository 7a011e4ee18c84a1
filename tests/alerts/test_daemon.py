"""The schedule and self-repair, untouched, under the real daemon."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.alerts.deployment import BAD, BEFORE, LAST, Deployment, heard, load, webhook, write_settings
from tests.support.daemon import Daemon, start_schedule_at

pytestmark = pytest.mark.slow


def test_after_downtime_the_schedule_scores_the_last_month_and_self_repair_the_one_before(bandwatch, hook):
    site = write_settings(Deployment(channels=[webhook(hook)], schedule={"day": 1, "hour": 0}))
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    daemon = Daemon()
    start_schedule_at(daemon.instance, datetime.now(UTC) - timedelta(days=70), "0 0 1 * *")
    with daemon:
        runs = daemon.finished_runs(2)

    assert [
        (
            run.tags["dagster/partition"],
            run.tags.get("dagster/schedule_name") or run.tags["bandwatch/repair"],
            run.is_success,
        )
        for run in runs
    ] == [(LAST, "monthly_schedule", True), (BEFORE, "it was never scored", True)]
    assert site.store.read("scorecards")[["month", "covered"]].to_numpy().tolist() == [
        [BEFORE, 40],
        [LAST, 40],
    ]
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
    assert site.states() == {f"{BEFORE}/cpu/1": "recorded", f"{LAST}/cpu/1": "open"}
