"""The daily schedule, untouched, under the real daemon."""

from datetime import UTC, datetime, timedelta

import pytest

from pipelines.orchestration.assembly import build_definitions
from pipelines.orchestration.assets.watch import WATCH_SCHEDULE
from pipelines.settings.model import Settings
from tests.alerts.deployment import webhook, write_settings
from tests.alerts.test_early_warnings import Watched, rows
from tests.support.daemon import Daemon, start_schedule_at

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("watch", "status"), [({}, "RUNNING"), ({"enabled": False}, "STOPPED")])
def test_an_installation_is_watched_unless_it_says_no(watch, status):
    schedule = build_definitions(Settings(watch=watch)).resolve_schedule_def(WATCH_SCHEDULE)
    assert schedule.default_status.name == status


def test_a_tick_reaches_the_webhook(hook):
    now = datetime.now(UTC)
    days = [now.date() - timedelta(days=ago) for ago in range(65, 0, -1)]
    hour = (now - timedelta(hours=1)).hour
    watch, schedule = {"hour": hour}, {"look_back_months": 0}
    site = write_settings(Watched(channels=[webhook(hook)], watch=watch, schedule=schedule))
    site.load(rows(days[0], days[-1], broken=days[-12:]))
    daemon = Daemon()
    start_schedule_at(daemon.instance, now - timedelta(hours=4), f"0 {hour} * * *", WATCH_SCHEDULE)
    with daemon:
        [run] = daemon.finished_runs(1)
    assert (run.tags["dagster/schedule_name"], run.is_success) == (WATCH_SCHEDULE, True)
    assert [(event["action"], event["kind"]) for event in hook.events] == [("trigger", "early_warning")]
    assert site.store.months() == []
