"""The schedules and self-repair, untouched, under the real daemon."""

from datetime import UTC, datetime, timedelta

import pytest

from pipelines.orchestration.assets.watch import WATCH_SCHEDULE
from tests.alerts.deployment import BAD, BEFORE, LAST, Deployment, heard, load, webhook, write_settings
from tests.support.daemon import Daemon, start_schedule_at

pytestmark = pytest.mark.slow


def test_after_downtime_the_schedules_run_the_last_month_and_the_watch_and_self_repair_the_rest(
    bandwatch, hook
):
    now = datetime.now(UTC)
    hour, channel = (now - timedelta(hours=1)).hour, webhook(hook, kinds=["overconfident", "run_failed"])
    site = Deployment(channels=[channel], schedule={"day": 1, "hour": 0}, watch={"hour": hour})
    write_settings(site)
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    daemon = Daemon()
    start_schedule_at(daemon.instance, now - timedelta(days=70), "0 0 1 * *")
    start_schedule_at(daemon.instance, now - timedelta(hours=4), f"0 {hour} * * *", WATCH_SCHEDULE)
    with daemon:
        runs = daemon.finished_runs(3)

    assert all(run.is_success for run in runs)
    started = [
        (
            run.tags.get("dagster/partition"),
            run.tags.get("dagster/schedule_name") or run.tags["bandwatch/repair"],
        )
        for run in runs
    ]
    started.remove((None, WATCH_SCHEDULE))
    assert started == [(LAST, "monthly_schedule"), (BEFORE, "it was never scored")]
    cards = site.store.read("scorecards")
    assert cards[["month", "covered"]].to_numpy().tolist() == [[BEFORE, 40], [LAST, 40]]
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
    assert site.states() == {f"{BEFORE}/cpu/1": "recorded", f"{LAST}/cpu/1": "open"}
