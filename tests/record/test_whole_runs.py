"""However runs end or overlap, the newest rows stand, and a verdict is never without its alert."""

import random
import signal
import uuid
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count

import dagster as dg
import pytest
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.common.months import add_months, month_bounds
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.orchestration.assembly import monthly_job_in_a_worker
from pipelines.runs.month import plan_month, publish_month, tally_month
from tests.alerts.deployment import LAST, heard
from tests.faults.driver import MID_SCORING, Command, Pause, no_dagster
from tests.orchestration.test_reruns import materialize
from tests.record.test_less_evidence import KEY, change, deploy, rows, show
from tests.support.http import Answer

pytestmark = pytest.mark.slow
STORING = Pause("pipelines.store.store:ResultsStore", "publish")
# About as many as publishing a month takes.
_STATEMENTS = 200
CORRECTION = "UPDATE realised_demand SET actual = actual - 10 WHERE actual >= 20 AND rowid > 11"


def test_a_slow_run_does_not_publish_over_a_later_one(hook, bandwatch, without_dagster):
    load_frames(deploy(hook).settings, rows())
    slow = Command(".", ["run"], [no_dagster, MID_SCORING]).paused()
    try:
        change(CORRECTION)
        bandwatch("run")
        assert "another run has read its rows" in slow.resume().ended().stderr
    finally:
        slow.kill()
    assert [(card["covered"], card["revision"]) for card in show(bandwatch)] == [(101, 1)]
    assert heard(hook) == []


def test_executing_a_failed_run_again_does_not_undo_a_correction(
    hook, bandwatch, monkeypatch, without_dagster
):
    def fail(*_):
        raise BandwatchError("The store is down.")

    load_frames(deploy(hook).settings, rows())
    job, month = dg.reconstructable(monthly_job_in_a_worker), {"dagster/partition": LAST}
    with dg.instance_for_test() as instance:
        with monkeypatch.context() as patch:
            patch.setattr("pipelines.orchestration.assets.scorecards.publish_month", fail)
            failed = dg.execute_job(job, instance, tags=month)
        change(CORRECTION)
        bandwatch("run")
        again = dg.ReexecutionOptions.from_failure(failed.run_id, instance)
        assert dg.execute_job(job, instance, tags=month, reexecution_options=again).success
    assert [(card["covered"], card["revision"]) for card in show(bandwatch)] == [(101, 1)]
    assert heard(hook) == []


@pytest.mark.parametrize(
    ("after", "is_stored", "database_url"),
    [
        (STORING, False, "sqlite"),
        (STORING, False, "postgresql"),
        (Pause("pipelines.orchestration.assets.scorecards", "scorecard_metadata"), True, "sqlite"),
    ],
    ids=["storing", "storing-postgresql", "showing"],
    indirect=["database_url"],
)
def test_a_run_that_is_terminated_stores_a_verdict_with_its_alert_or_neither(
    after, is_stored, hook, bandwatch, database_url
):
    site = deploy(hook, results={"url": database_url})
    load_frames(site.settings, rows())
    Command(".", ["run"], [after]).paused().signal(signal.SIGINT).ended(1)
    assert (len(site.store.months()), len(site.states())) == (is_stored, is_stored)
    with dg.DagsterInstance.from_config(str(site.settings.state_folder / "dagster")) as instance:
        assert bool(instance.get_latest_materialization_event(dg.AssetKey("scorecards"))) == is_stored
    bandwatch("alerts", "send")
    assert heard(hook) == [("trigger", KEY)] * is_stored


def test_a_dead_channel_does_not_keep_the_checks_from_running(hook, monkeypatch):
    site = deploy(hook)
    load_frames(site.settings, rows())
    monkeypatch.setattr("pipelines.alerts.outbox.ATTEMPTS", 1)
    hook.default = Answer(503)
    result = materialize(site.settings, "scorecards")
    checks = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert (result.success, checks) == (False, {"no_overconfident_agents": False, "data_quality": True})


def test_a_run_that_starts_just_before_a_month_ends_still_notifies(
    hook, bandwatch, monkeypatch, events_in_memory
):
    midnight = month_bounds(add_months(LAST, 1), "UTC")[1]
    times = [midnight - timedelta(seconds=2)]

    def tally_past_midnight(*arguments):
        times.append(midnight + timedelta(seconds=1))
        return tally_month(*arguments)

    load_frames(deploy(hook).settings, rows())
    monkeypatch.setattr("pipelines.orchestration.assets.scorecards.tally_month", tally_past_midnight)
    with clock.reading(lambda: times[-1]):
        bandwatch("run")
    assert heard(hook) == [("trigger", KEY)]


@contextmanager
def cancelled_at(place):
    """Interrupts whatever runs at that statement of its SQL."""
    statements = count()

    def interrupt(*_):
        if next(statements) == place:
            raise KeyboardInterrupt

    sa.event.listen(sa.Engine, "before_cursor_execute", interrupt)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", interrupt)


def test_no_sequence_of_changes_and_runs_spoils_the_record(hook):
    """Each month has an agent of its own, so that its alert depends on no other month."""
    chance, site = random.Random(0), deploy(hook)
    monitor, months = site.monitor, [add_months(LAST, back) for back in (-2, -1, 0)]
    # What is in the warehouse: each month's days, whether it is corrected, and a number that only grows.
    whole, clock = frozenset(range(1, 25)), count()
    days, corrected, waiting, record, expected = {}, {}, [], {}, {}

    def load(month):
        load_frames(site.settings, rows(days=sorted(whole), agent=month, month=month))
        days[month], corrected[month] = whole, False

    def delete(month):
        if days[month]:
            day, table = (
                chance.choice(sorted(days[month])),
                chance.choice(["forecast_bands", "realised_demand"]),
            )
            change(f"DELETE FROM {table} WHERE period LIKE '{month}-{day:02d}%'")
            days[month] -= {day}

    def correct(month):
        corrected[month] = not corrected[month]
        change(f"UPDATE forecast_bands SET high = {30 if corrected[month] else 15} WHERE agent = '{month}'")

    def begin(month):
        plan = plan_month(monitor, month, str(uuid.uuid4()))
        waiting.append((plan, (next(clock), days[month], corrected[month])))

    def finish(_, place=None):
        if waiting:
            plan, read = waiting.pop(-1 if place is not None else chance.randrange(len(waiting)))
            before, tallies = site.store.current_revisions(), [tally_month(monitor, plan, plan.batches(1000))]
            with cancelled_at(place):
                publish_month(monitor, plan, tallies, notify=True)
                place = None
            last = expected.get(plan.month, (-1, frozenset()))
            was_in_time = place is None or site.store.current_revisions() != before
            if was_in_time and read[0] > last[0] and read[1] >= last[1]:
                expected[plan.month] = read

    def run(month):
        begin(month)
        finish(month, -1)

    def cancel(month):
        begin(month)
        finish(month, chance.randrange(_STATEMENTS))

    for month in months:
        load(month)
        run(month)
    for _ in range(24):
        month = chance.choice(months)
        chance.choice([load, delete, correct, correct])(month)
        chance.choice([begin, finish, run, cancel])(month)

        cards = site.store.read("scorecards").set_index("month")
        alerted = {alert.month for alert in site.ledger.open_alerts() if alert.kind == "overconfident"}
        assert alerted == set(cards.index[cards["verdict"] == "overconfident"])
        for each, (_, scored, is_corrected) in expected.items():
            covered = 4 * len([day for day in scored if is_corrected or day > 20])
            assert (cards.at[each, "periods"], cards.at[each, "covered"]) == (4 * len(scored), covered)
        for revision in range(1, cards.at[month, "revision"] + 1):
            content = site.store.read("slices", [month], revision=revision).to_json()
            assert record.setdefault((month, revision), content) == content
    assert len(record) > len(months)
