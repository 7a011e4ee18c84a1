"""A what-if: `run --dry-run` says what a run would do, and a run with other options warns first."""

from pathlib import Path

import pytest

from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, heard, load, webhook, write_settings


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.slow
def test_it_copies_results_that_are_in_postgresql(bandwatch, hook, postgres):
    site = write_settings(Deployment(channels=[webhook(hook)], results={"url": postgres.new_database()}))
    load(bandwatch, {LAST: FINE})
    site.run(BEFORE, {"cpu": BAD}, notify=True)
    heard(hook)
    assert bandwatch("run", "--dry-run").stdout.count("resolve") == 1
    assert (site.store.months(), len(site.ledger.open_alerts()), heard(hook)) == ([BEFORE], 1, [])


@pytest.mark.slow
def test_it_tells_what_the_run_then_does_and_touches_nothing(bandwatch, hook):
    site = write_settings(Deployment(channels=[webhook(hook, "pager")]))
    site.run(BEFORE, {"cpu": BAD}, notify=True)
    load(bandwatch, {LAST: FINE})
    heard(hook)
    before = files()

    result = bandwatch("run", "--dry-run")
    assert f"{LAST}: would store revision 1" in result.stderr
    cards, events = result.stdout.split("Would send:")
    assert "calibrated" in cards
    assert [line.split()[:3] for line in events.splitlines() if "pager" in line] == [
        ["pager", "resolve", BEFORE]
    ]
    assert (files(), site.store.months(), heard(hook)) == (before, [BEFORE], [])

    site.score(LAST)
    assert heard(hook) == [("resolve", f"overconfident/{BEFORE}/cpu/1")]
    again = bandwatch("run", "--dry-run")
    assert f"{LAST}: would keep revision 1" in again.stderr and "Would send nothing." in again.stdout


@pytest.mark.slow
def test_it_needs_no_store_and_follows_the_options(bandwatch, hook):
    write_settings(Deployment(channels=[webhook(hook)]))
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    before = files()
    assert bandwatch("run", "--dry-run", "--from", BEFORE, "--to", LAST).stdout.count("trigger") == 1
    assert "Would send nothing." in bandwatch("run", "--dry-run", "--no-notify").stdout
    lenient = bandwatch("run", "--dry-run", "--tolerance-pct", 60)
    assert "calibrated" in lenient.stdout and "Warning" not in lenient.stderr
    assert (files(), heard(hook)) == (before, [])


def test_one_that_fails_pages_nobody(bandwatch, hook):
    write_settings(Deployment(channels=[webhook(hook)]))
    assert "does not exist" in bandwatch("run", "--dry-run", status=1).stderr
    assert heard(hook) == [] and not Path(".bandwatch").exists()
