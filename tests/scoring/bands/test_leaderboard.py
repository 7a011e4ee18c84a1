"""The leaderboard. With an 80% band that covers its actual, WIS is a tenth of the width."""

import pandas as pd
import pytest

from scoring import relative_skill
from scoring.bands.tally.batch import tally_batch
from scoring.bands.tally.merging import merge_tallies
from scoring.month import month_tables
from scoring.schema.conversion import source_table
from scoring.schema.labels import Labels
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from tests.scoring.made_up_bands import DEFAULTS, daily, frame, score
from tests.scoring.test_properties import as_frame, messy_month


def bands(agent, width, series="cpu", days=4, unit=1, **more):
    around = {"low": (100 - width / 2) * unit, "high": (100 + width / 2) * unit}
    return daily([100 * unit] * days, agent=agent, series=series, **{"target_pct": 80, **around, **more})


def board(rows, column="relative_skill", **rules):
    return score(rows, **rules)["leaderboard"].set_index("agent")[column].to_dict()


@pytest.mark.slow
def test_skill_is_the_geometric_mean_of_the_ratios():
    rows = bands("a", 10) + bands("b", 20) + bands("c", 40)
    assert board(rows) == pytest.approx({"a": 0.5, "b": 1, "c": 2})
    assert board(rows, baseline="c") == pytest.approx({"a": 0.25, "b": 0.5, "c": 1})
    assert board(rows, "rank") == {"a": 1, "b": 2, "c": 3}


def test_a_baseline_that_is_absent_leaves_the_ranks():
    table = score(bands("a", 10) + bands("b", 20), baseline="gone")["leaderboard"]
    assert table["relative_skill"].isna().all()
    assert table["rank"].tolist() == [1, 2]


def test_skipping_a_hard_series_does_not_win():
    rows = bands("all", 10) + bands("all", 500, "hard", days=12) + bands("picky", 40)
    assert board(rows) == pytest.approx({"all": 0.5, "picky": 2})


def test_completeness_counts_the_periods_of_an_agents_own_series():
    rows = bands("all", 10, days=12) + bands("all", 500, "other", days=12) + bands("picky", 40, days=3)
    assert board(rows, "completeness_pct") == {"all": 100, "picky": 25}


def test_only_shared_levels_and_points_are_compared():
    rows = bands("a", 10, point=500) + bands("a", 900, target_pct=99) + bands("b", 40)
    assert board(rows) == pytest.approx({"a": 0.5, "b": 2})


def test_a_wide_band_at_100_percent_does_not_win():
    rows = bands("a", 10) + bands("b", 40) + bands("a", 2, target_pct=100, low=0, high=1)
    assert board(rows + bands("b", 1e6, target_pct=100)) == pytest.approx({"a": 0.5, "b": 2})


def test_an_infinite_band_on_the_hard_days_does_not_win():
    rows = (
        bands("a", 40) + bands("a", 900, "hard") + bands("dodger", 10) + bands("dodger", float("inf"), "hard")
    )
    assert board(rows, "rank") == {"a": 1, "dodger": 2}


def test_a_flawless_agent_leaves_the_others_comparable():
    assert board(bands("a", 10) + bands("b", 40) + bands("seer", 0)) == pytest.approx(
        {"seer": 0, "a": 0.5, "b": 2}
    )


@pytest.mark.slow
def test_demand_that_is_always_zero_gives_no_scaled_skill():
    rows = daily([0, 0], agent="a", high=1) + daily([0, 0], agent="b", high=100)
    assert pd.isna(list(board(rows).values())).all()
    assert board(rows, "relative_skill_unscaled") == pytest.approx({"a": 0.1, "b": 10})


@pytest.mark.slow
def test_the_series_with_the_largest_unit_does_not_decide():
    rows = (
        bands("a", 10) + bands("b", 70) + bands("a", 20, "bytes", unit=1e9) + bands("b", 5, "bytes", unit=1e9)
    )
    assert board(rows)["a"] == pytest.approx((30 / 75) ** 0.5)
    assert board(rows, "relative_skill_unscaled")["a"] == pytest.approx(2)


def test_an_agent_without_rivals_has_no_rank():
    table = score(bands("a", 10) + bands("b", 20) + bands("alone", 1, "own"))["leaderboard"]
    assert table["agent"].tolist() == ["a", "b", "alone"]
    assert (pd.isna(table["rank"][2]), table["rivals"][2]) == (True, 0)


def test_many_agents_with_few_shared_series():
    rows = [
        row
        for pair in range(300)
        for row in bands(f"good{pair}", 10, f"s{pair}", days=8) + bands(f"poor{pair}", 90, f"s{pair}", days=8)
    ]
    skill = board(rows)
    assert (skill["good7"], skill["poor299"]) == pytest.approx((1 / 3, 3))


def test_skill_by_series():
    rows = frame(bands("a", 10) + bands("b", 40) + bands("a", 90, "ram") + bands("b", 10, "ram"), DEFAULTS)
    skill = relative_skill(rows, by="series").query("agent == 'a'").set_index("series")["relative_skill"]
    assert skill.to_dict() == pytest.approx({"cpu": 0.5, "ram": 3})
    assert relative_skill(rows).set_index("agent")["relative_skill"]["a"] == pytest.approx(2**0.5)


@pytest.mark.parametrize("pairs_at_once", [1, 8, 100])
def test_a_crowd_in_which_some_answered_the_same_questions(monkeypatch, pairs_at_once):
    monkeypatch.setattr("scoring.bands.tally.skill._CROWD", 1)
    monkeypatch.setattr("scoring.bands.leaderboard._PAIRS_AT_ONCE", pairs_at_once)
    rows = bands("a", 10) + bands("b", 20) + bands("c", 40) + bands("d", 80)
    rows += bands("a", 50, "ram") + bands("c", 80, "ram")
    skill = relative_skill(frame(rows, DEFAULTS)).set_index("agent")["relative_skill_unscaled"]
    # Only a and c meet on both series, with 60 against 120.
    ratios = {"a": 1 / 2 * 1 / 2 * 1 / 8, "b": 2 * 1 / 2 * 1 / 4, "c": 2 * 2 * 1 / 2, "d": 8 * 4 * 2}
    assert skill.to_dict() == pytest.approx({agent: ratio**0.25 for agent, ratio in ratios.items()})


@pytest.mark.slow
@pytest.mark.parametrize(("group_by", "small_matrix"), [([], -(10**9)), (["team"], 10**9)])
def test_a_crowd_is_ranked_as_a_few_are_though_only_some_batches_are_crowded(
    monkeypatch, group_by, small_matrix
):
    bands, demand = map(as_frame, messy_month(3, rows=300), (BANDS, DEMAND))
    bands = bands[(bands["series"] != "x") | (bands["agent"] != "b")]
    rules = Rules(group_by=group_by)
    labels = Labels((), pd.DataFrame({"team": ["red", "red", "blue"]}, ["x", "y", "z"], dtype="str"))

    def scored(crowds):
        tallies = []
        for name, crowd in zip("xyz", crowds, strict=True):
            monkeypatch.setattr("scoring.bands.tally.skill._CROWD", crowd)
            part = [source_table(source, rows[rows["series"] == name], "UTC") for source, rows in sources]
            tallies.append(tally_batch(*part, "UTC", rules, labels))
        tally, nothing = (
            merge_tallies(tallies),
            (each.schema.empty_table() for each in (PROBABILITIES, OUTCOMES)),
        )
        assert tally["pairwise"].size and bool(tally["answers"].size) == (1 in crowds)
        return month_tables("2026-03", tally, *nothing, "UTC", rules)["leaderboard"]

    sources = [(BANDS, bands), (DEMAND, demand)]
    expected = scored([9, 9, 9])
    monkeypatch.setattr("scoring.bands.leaderboard._PAIRS_AT_ONCE", 1)
    monkeypatch.setattr("scoring.bands.tally.skill._SMALL_MATRIX", small_matrix)
    assert expected["relative_skill"].nunique() > 1
    pd.testing.assert_frame_equal(scored([9, 1, 1]), expected, rtol=1e-9)
