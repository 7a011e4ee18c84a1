"""The watch judges only what has settled and is alike, and nothing but a recovery ends its warning."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomlkit

from tests.alerts.deployment import Deployment, begin_with

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_dagster")]


def ago(days):
    return datetime.now(UTC).date() - timedelta(days=days)


def rows(first, last, broken=(), series="web"):
    """Every six hours, a 90% band from 10 to 20 that holds, except on the `broken` days."""
    periods = pd.date_range(first, last + timedelta(days=1), freq="6h", inclusive="left", tz="UTC")
    usual = 11 + periods.as_unit("s").asi8 // 21600 * 7 % 9
    actual = np.where(pd.Index(periods.date).isin(list(broken)), usual + 20, usual)
    frame = pd.DataFrame({"agent": "cpu", "series": series, "period": periods, "actual": actual})
    return frame.assign(target_pct=90, low=10, high=20)


def between(first, last):
    return pd.date_range(first, last).date


def load(bandwatch, *frames):
    pd.concat(frames).to_csv("rows.csv", index=False)
    bandwatch("load", "rows.csv")


def configure(hook, **settings):
    channels = [{"name": "hook", "kind": "webhook", "url": hook.url}]
    Path("bandwatch.toml").write_text(tomlkit.dumps({"channels": channels, **settings}))


def delete(where):
    with closing(sqlite3.connect(".bandwatch/warehouse.db")) as connection, connection:
        for table in ("forecast_bands", "realised_demand"):
            assert connection.execute(f"DELETE FROM {table} WHERE {where}").rowcount


def warnings(hook):
    return [event["action"] for event in hook.events if event["kind"] == "early_warning"]


def look(bandwatch, *options):
    [row] = json.loads(bandwatch("watch", "--format", "json", *options).stdout)
    return row


def test_the_watch_is_on_without_a_word_in_the_settings(bandwatch, hook):
    configure(hook, start_month="2199-01")
    load(bandwatch, rows(ago(65), ago(1), between(ago(12), ago(1))))
    bandwatch("catch-up")
    assert warnings(hook) == ["trigger"]


def test_days_whose_actuals_are_still_arriving_are_not_judged(bandwatch, hook):
    configure(hook, watch={"settle": "12d"})
    load(bandwatch, rows(ago(75), ago(0), between(ago(12), ago(0))))
    for options in [(), ("--as-of", ago(0))]:
        row = look(bandwatch, *options)
        assert (row["status"], row["as_of"]) == ("no_warning", str(ago(13)))
    assert hook.events == []

    configure(hook, watch={"settle": "1d"})
    assert look(bandwatch)["as_of"] == str(ago(2))
    assert warnings(hook) == ["trigger"]


def test_a_week_that_is_still_adding_up_is_not_judged(bandwatch, hook):
    configure(hook)
    mondays = pd.date_range("2026-03-02", periods=3, freq="7D")
    band = {"agent": "cpu", "series": "web", "target_pct": 90, "low": 65, "high": 80}
    load(bandwatch, pd.DataFrame({"period": mondays, "actual": [70, 73, 31], **band}))
    for as_of, weeks in [("2026-03-14", 1), ("2026-03-15", 2), ("2026-03-18", 2)]:
        row = look(bandwatch, "--as-of", as_of)
        assert (row["periods"], row["covered"]) == (weeks, weeks)


def test_misses_at_another_lead_do_not_carry_over(bandwatch, hook):
    first, last = pd.Timestamp("2026-02-01").date(), pd.Timestamp("2026-03-01").date()
    late = rows(first, last)
    early = late.assign(high=late["high"].mask(late["period"] >= "2026-02-15", 10.5))
    issues = [(early, 30), (late, 1)]
    load(bandwatch, *(one.assign(issued_at=one["period"] - timedelta(days=lead)) for one, lead in issues))
    configure(hook, scoring={"min_lead": "28d"})
    bandwatch("run", "--month", "2026-02")
    assert look(bandwatch, "--as-of", last)["status"] == "warning"
    configure(hook)
    row = look(bandwatch, "--as-of", last)
    assert (row["status"], row["evidence_pct"]) == ("no_warning", 0)


@pytest.fixture
def warned(bandwatch, hook):
    """Two of twelve series have missed every period for 24 days, against a promise of 99%."""
    configure(hook, scoring={"tolerance_pct": 0})
    broken = between(ago(25), ago(2))
    fleet = [rows(ago(65), ago(2), broken if number < 2 else (), f"s{number}") for number in range(12)]
    load(bandwatch, pd.concat(fleet).assign(target_pct=99))
    bandwatch("watch")
    assert warnings(hook) == ["trigger"]


def test_series_that_vanish_do_not_end_a_warning(warned, bandwatch, hook):
    delete("series IN ('s0', 's1')")
    said = bandwatch("watch").stderr
    assert warnings(hook) == ["trigger"]
    assert "The early warning for cpu stays open" in said
    assert "No early warning" not in said


@pytest.mark.parametrize(
    ("start", "end", "heard"),
    [(-30, -40, []), (3, 2, []), (30, 1, ["resolve"])],
    ids=["in the future", "of one day", "of the whole break"],
)
def test_only_an_exclusion_of_its_days_accounts_for_missing_rows(bandwatch, hook, start, end, heard):
    configure(hook)
    both = rows(ago(65), ago(2), between(ago(12), ago(2))), rows(ago(65), ago(2), series="db")
    begin_with("a warning for web alone", lambda: (load(bandwatch, *both), bandwatch("watch")))
    hook.requests.clear()
    delete(f"period >= '{ago(12)}' AND period < '{ago(2)} 12' AND series = 'web'")
    exclusion = {"series": "web", "start": str(ago(start)), "end": str(ago(end)), "reason": "works"}
    configure(hook, scoring={"exclusions": [exclusion]})
    bandwatch("watch")
    assert warnings(hook) == heard
    still_open = [alert.kind for alert in Deployment().ledger.open_alerts()]
    assert ("early_warning" in still_open) == (not heard)
