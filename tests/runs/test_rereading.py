"""What unattended calls cost the warehouse, and how Bandwatch says so. `make cost` goes through a month."""

from datetime import UTC, datetime, timedelta

from pipelines.common import clock
from pipelines.common.months import add_months
from pipelines.runs.repair import current_fingerprint
from tests.alerts.deployment import BAD, LAST, Deployment, correct_actuals, load, write_settings

START = datetime.fromisoformat(f"{add_months(LAST, 1)}-20 10:00").replace(tzinfo=UTC)


def test_catch_up_keeps_recheck_every_and_pulls_only_what_changed(bandwatch, without_dagster):
    site = write_settings(Deployment(start_month=LAST))
    load(bandwatch, {LAST: BAD, add_months(LAST, 1): BAD})

    def after(hours, command="catch-up"):
        with clock.reading(lambda: START + timedelta(hours=hours)):
            return bandwatch(command).stderr

    # 100 bands and 100 actuals in each month. SQLite is asked for two days past the edge, which hold 48.
    assert "Rows pulled: 448." in after(0)
    assert "Rows pulled: 0." in after(1)
    correct_actuals(bandwatch, LAST)
    said = after(5)
    assert f"{LAST} was checked less than 6h ago" in said and "Queries made: 0. Rows pulled: 0." in said

    # All of the demand's days, which now have 90 corrections as well, and no band.
    said = after(7)
    assert f"Running {LAST}: its source rows changed." in said and "Rows pulled: 190." in said
    assert current_fingerprint(site.monitor, LAST) == site.store.revisions()["fingerprint"].iloc[-1]

    said = after(8, "run")
    assert "revision 2 (unchanged)" in said and "Queries made: 2. Rows pulled: 338." in said
    exposed = site.monitor.site().metrics().decode()
    for task, rows in [("run", 248 + 338), ("check", 190), ("watch", 200)]:
        assert f'bandwatch_source_rows_total{{task="{task}"}} {rows}.0' in exposed
