from datetime import date

import numpy as np
import pandas as pd

from scoring.api import score_months
from scoring.schema.rules import Rules
from scoring.watch.month_so_far import watch_tables

_ACTUAL = {".": 15, "^": 25, "v": 5, "?": np.nan}


def scored(marks, start="2026-03-01", every="D", timezone="UTC", levels=(90,)):
    """One period per mark: covered, above the band, below it, or without an actual."""
    periods = pd.date_range(start, periods=len(marks), freq=every, tz="UTC")
    rows = pd.DataFrame({"series": "web", "period": periods, "actual": [_ACTUAL[mark] for mark in marks]})
    bands = pd.concat(rows.assign(agent="cpu", target_pct=level, low=10, high=20) for level in levels)
    return score_months({"forecast_bands": bands, "realised_demand": rows}, timezone, Rules())


def watched(tables, as_of):
    cards = tables["scorecards"]
    return watch_tables(tables | {"scorecards": cards[cards["month"] == f"{as_of:%Y-%m}"]}, as_of, Rules())


def only_row(marks, as_of):
    [row] = watched(scored(marks), as_of)["watch"].to_dict("records")
    return {name: None if pd.isna(value) else value for name, value in row.items()}


def test_days_are_local_and_count_each_side():
    # In Tokyo, the first day ends at 15:00 UTC.
    days = scored("^^v.^", "2026-03-01 12:00", "h", "Asia/Tokyo")["days"]
    counts = ["day", "periods", "under_provisioned", "over_provisioned", "position"]
    assert days[counts].to_numpy().tolist() == [[1, 3, 2, 1, 100], [2, 2, 1, 0, 100]]


def test_a_warning_says_when_and_how_the_month_is_likely_to_end():
    row = only_row("." * 10 + "^v^v^", date(2026, 3, 15))
    assert (row["periods"], row["coverage_pct"], row["under_provisioned"]) == (15, 66, 3)
    assert (row["status"], row["since"], row["warned_on"]) == ("warning", "2026-03-11", "2026-03-14")
    # Ten of 31 days, if no other is covered.
    assert (row["projected_pct"], row["projected_verdict"]) == (32, "overconfident")


def test_days_that_have_no_actuals_yet_are_projected_too():
    assert only_row("." * 10 + "^v^v^???", date(2026, 3, 18))["projected_pct"] == 32


def test_a_break_at_the_end_of_a_month_is_warned_of_early_in_the_next():
    row = only_row("." * 28 + "^v^" + "v", date(2026, 4, 1))
    assert (row["periods"], row["since"], row["warned_on"]) == (1, "2026-03-29", "2026-04-01")


def test_warned_on_stays_after_a_recovery():
    row = only_row("^v^v" + "." * 10, date(2026, 3, 14))
    assert (row["status"], row["warned_on"], row["since"]) == ("no_warning", "2026-03-04", None)


def test_a_month_without_actuals_does_not_look_fine():
    row = only_row("." * 31 + "???", date(2026, 4, 3))
    assert (row["status"], row["periods"], row["coverage_pct"]) == ("no_data", 0, None)


def test_levels_share_the_false_alarm_rate():
    # 5.05 + 1.5 ln 2 = 6.09, which takes a fifth miss at 1.33 each.
    watch = watched(scored("^v" * 5, levels=(90, 99)), date(2026, 3, 10))["watch"]
    assert watch.loc[watch["target_pct"] == 90, "warned_on"].tolist() == ["2026-03-05"]


def test_many_groups_slow_each_other_but_not_the_test_of_all_series():
    tables = scored("^v" * 8)
    for name in ("scorecards", "days"):
        groups = [tables[name].assign(label="team", group=f"t{number}") for number in range(20)]
        tables[name] = pd.concat([tables[name], *groups])
    watch = watched(tables, date(2026, 3, 16))["watch"]
    assert watch.loc[watch["group"].isna(), "warned_on"].tolist() == ["2026-03-05"]
    # 5.05 + 1.5 ln 40 = 10.58, which is 7.97 misses.
    assert watch.loc[watch["group"] == "t7", "warned_on"].tolist() == ["2026-03-08"]


def test_nothing_to_watch():
    assert all(frame.empty for frame in watch_tables({}, date(2026, 3, 1), Rules()).values())
