"""The schedule and self-repair, untouched, under the real daemon."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.alerts.deployment import (
    BAD,
    BEFORE,
    LAST,
    Deployment,
    correct_actuals,
    heard,
    load,
    webhook,
    write_settings,
)
from tests.support.daemon import Daemon, start_schedule_at

pytestmark = pytest.mark.slow


def test_after_downtime_both_months_are_scored_and_a_late_correction_retracts(bandwatch, hook):
    schedule = {"day": 1, "hour": 0, "recheck_every": "1s"}
    site = write_settings(Deployment(channels=[webhook(hook)], schedule=schedule))
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    daemon = Daemon()
    start_schedule_at(daemon.instance, datetime.now(UTC) - timedelta(days=70), "0 0 1 * *")
    key = f"overconfident/{LAST}/cpu/1"

    with daemon:
        daemon.finished_runs(2)
        assert list(site.store.read("scorecards")[["month", "covered"]].itertuples(index=False)) == [
            (BEFORE, 40),
            (LAST, 40),
        ]
        assert heard(hook) == [("trigger", key)]

        correct_actuals(bandwatch, LAST)
        runs = daemon.finished_runs(3)

    assert [
        (
            run.tags["dagster/partition"],
            run.tags.get("dagster/schedule_name") or run.tags["bandwatch/repair"],
            run.is_success,
        )
        for run in runs
    ] == [
        (LAST, "monthly_schedule", True),
        (BEFORE, "it was never scored", True),
        (LAST, "its source rows changed", True),
    ]
    [card] = site.store.read("scorecards", [LAST]).itertuples()
    assert (card.revision, card.covered, card.verdict) == (2, 90, "calibrated")
    assert heard(hook) == [("resolve", key)]
    assert site.states() == {f"{BEFORE}/cpu/1": "recorded", f"{LAST}/cpu/1": "retracted"}
