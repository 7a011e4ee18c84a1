"""A lead's results are those of a run with that `min_lead`, and a group's those of a run on its series."""

import numpy as np
import pandas as pd
import pytest

from scoring import relative_skill, score_bands
from scoring.api import score_sources
from scoring.schema.columns import COLUMNS, SCOPE
from scoring.schema.labels import Labels, listed_labels
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, UNLABELLED, Scope, choose_scopes, in_scope, scopes_in
from tests.scoring.made_up_bands import DEFAULTS, daily, day, frame, only, score

LABELS = pd.DataFrame(
    {"series": ["a", "b", "c", "d"], "team": ["x\ny", "x\ny", "zed", None], "site": ["eu", "us", "eu", "us"]}
)
# These share an error rate with the other scopes, so they may be less sure than in a run by itself.
# A lead's late rows are no loss, and need no note.
SHARED = ["top_exceeded", "severity", "clear_failure", "note", "lost", "cause"]
# Without `leads`, these are made from the superseded bands too.
FROM_SUPERSEDED = ["longer_leads", "errors"]


def messy_rows(seed):
    """Two months of bands at several leads, with gaps, repeats, late and invalid rows."""
    random = np.random.default_rng(seed)
    days = pd.date_range("2026-02-22", periods=14, tz="UTC")
    demand = pd.MultiIndex.from_product([list("abcde"), days], names=["series", "period"]).to_frame(
        index=False
    )
    demand["actual"] = random.normal(100, 10, len(demand))
    issues = pd.MultiIndex.from_product(
        [["one", "two\n2", "3"], [80, 95], [-2, 3, 30, 200, 700]], names=["agent", "target_pct", "hours"]
    )
    bands = demand.drop(columns="actual").merge(issues.to_frame(index=False), how="cross")
    bands["issued_at"] = bands["period"] - pd.to_timedelta(bands["hours"], unit="h")
    centre, reach = random.normal(100, 5, len(bands)), random.normal(14, 7, len(bands))
    bands = bands.assign(low=centre - reach, high=centre + reach, point=centre.round())
    bands = bands[(bands["agent"] != "3") | ((bands["hours"] < 100) & (bands["series"] != "c"))]
    return bands.sample(frac=0.9, replace=True, random_state=seed), demand.sample(frac=0.9, random_state=seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "rules"),
    [(0, {"baseline": "one", "min_lead": "0h"}), (1, {"forecasts": "all", "min_lead": "-3h"})],
)
def test_every_scope_equals_a_run_of_its_own(seed, rules):
    bands, demand = messy_rows(seed)

    def scored(some, **more):
        frames = {"forecast_bands": some, "realised_demand": demand}
        return score_sources(frames, "UTC", Rules(**rules | more), Labels(listed=listed_labels(LABELS)))

    together = scored(bands, leads=["1d", "4w"], group_by=["team", "site"])
    assert len(scopes_in(together["scopes"])) == 3 * (1 + 3 + 3)
    for scope, series in {
        MAIN: "abcde",
        Scope("1d"): "abcde",
        Scope("4w"): "abcde",
        Scope(None, "team", "x\ny"): "ab",
        Scope("4w", "team", UNLABELLED): "de",
        Scope("1d", "site", "eu"): "ac",
    }.items():
        alone = scored(bands[bands["series"].isin(list(series))], min_lead=scope.lead or rules["min_lead"])
        for name in (
            name for name in COLUMNS if "lead" in together.get(name, ()) and name not in FROM_SUPERSEDED
        ):
            ours, theirs = (
                rows.drop(columns=SHARED + SCOPE, errors="ignore")
                for rows in (in_scope(together[name], scope), alone[name])
            )
            pd.testing.assert_frame_equal(ours, theirs, obj=f"{name} in {scope}")
        assert alone["scorecards"]["covered"].sum() > 20


def issued(hours_ahead, **band):
    period = pd.Timestamp(band.pop("period", day(10)))
    return {"period": period, "issued_at": period - pd.Timedelta(hours=hours_ahead), "actual": 5, **band}


@pytest.mark.slow
def test_the_frame_api_takes_a_lead_and_a_label_from_its_own_rows():
    bands = [
        issued(hours, series=series, team=team, high=high)
        for series, team in [("a", "web"), ("b", "db"), ("c", None)]
        for hours, high in [(20, 9), (700, 9 if series == "a" else 4)]
    ]
    cards = score(bands, lead="28d", by="team")["scorecards"]
    assert cards[["lead", "label", "group", "covered", "typical_lead_hours"]].to_numpy().tolist() == [
        ["28d", "team", "db", 0, 700],
        ["28d", "team", "web", 1, 700],
        ["28d", "team", UNLABELLED, 0, 700],
    ]
    assert only(score(bands, lead="60d")["scorecards"])["verdict"] == "insufficient_data"
    assert len(score(bands, leads=["28d"], group_by=["team"])["scoped_scorecards"]) == 1 + 2 * 3


def test_relative_skill_takes_a_lead():
    widths = {("a", 20): 1, ("b", 20): 2, ("a", 700): 3, ("b", 700): 1}
    bands = [
        issued(hours, agent=name, low=5 - width, high=5 + width) for (name, hours), width in widths.items()
    ]
    board = relative_skill(frame(bands, DEFAULTS), lead="28d", baseline="b")
    assert dict(board[["agent", "relative_skill"]].to_numpy()) == {"b": 1, "a": 3}


@pytest.mark.slow
def test_bands_that_cannot_be_used_belong_to_no_scope():
    demand = pd.DataFrame({"series": ["a"], "period": [day(1)], "actual": [5]})
    chances = pd.DataFrame({"agent": ["p"], "event": ["e"], "period": [day(1)], "probability": [0.5]})
    frames = {"realised_demand": demand, "forecast_probabilities": chances}
    tables = score_sources(
        frames, "UTC", Rules(leads=["7d"], group_by=["team"]), Labels(listed=listed_labels(LABELS))
    )
    assert scopes_in(tables["scopes"]) == [MAIN, Scope("7d")]
    assert score([issued(1, agent=None)], lead="7d", by="team", labels=LABELS)["scorecards"].empty


def test_the_typical_lead_is_the_median_of_the_scored_bands():
    bands = [issued(hours, period=day(number)) for number, hours in enumerate([0.5, 17.7, 17.7, 30, 900], 1)]
    bands += [issued(999, period=day(1)), issued(0.5, agent="b"), {**issued(0, agent="c"), "issued_at": None}]
    assert list(score(bands)["scorecards"]["typical_lead_hours"].fillna(-1)) == [18, 0.5, -1]


@pytest.mark.parametrize(
    ("ours", "theirs", "rivals"),
    [
        ([18, 42], [17.67, 41.67], 1),  # daily jobs at 06:00 and 06:20
        ([18.2, 42.2], [14, 38], 1),
        ([7, 8, 9], [6.67, 7.67, 8.67], 1),  # hourly jobs
        ([7.25, 7.5], [7.25, 7.5], 1),
        ([18], [42], 0),
        ([0.5], [20], 0),
    ],
)
@pytest.mark.slow
def test_with_all_forecasts_agents_meet_by_lead(ours, theirs, rivals):
    bands = [
        issued(hours, agent=agent, low=5 - width * place, high=5 + width * place)
        for agent, width, leads in [("a", 1, ours), ("b", 2, theirs)]
        for place, hours in enumerate(leads, 1)
    ]
    board = score(bands, forecasts="all", baseline="a")["leaderboard"]
    assert list(board["rivals"]) == [rivals, rivals]
    assert list(board["relative_skill"]) == [1, 2 if rivals else 1]
    assert list(board["completeness_pct"]) == [100, 100]


@pytest.mark.slow
def test_scopes_share_the_error_rate_that_one_scorecard_has_alone():
    # 22 of 30 or fewer has a chance of 0.8% at 90%: enough by itself, and not as one look of twelve.
    actuals = [20 if number % 4 == 1 else 5 for number in range(30)]
    bands = [issued(700, **band) for band in daily(actuals) + daily([20] * 30, agent="dead", series="disk")]
    assert list(score(bands)["trends"]["severity"]) == ["critical", "critical"]
    looks = [f"{days}d" for days in range(1, 12)]
    assert list(score(bands, leads=looks)["trends"]["severity"]) == ["warning", "critical"]


@pytest.mark.slow
def test_a_longer_lead_that_does_worse_is_pointed_out_until_leads_is_set():
    def month(hours, missed, **band):
        actuals = daily([5] * 30, **band)
        return [
            issued(hours, **row, high=4 if 7 * day % 30 < missed else 9) for day, row in enumerate(actuals)
        ]

    bands = (
        month(24, 3) + month(200, 4) + month(700, 15) + month(24, 15, agent="b") + month(700, 15, agent="b")
    )
    frames = dict.fromkeys(["forecast_bands", "realised_demand"], frame(bands, DEFAULTS))
    found = only(score_sources(frames, "UTC", Rules())["longer_leads"])
    columns = ["agent", "lead_time", "suggested_lead", "periods", "coverage_pct", "evidence"]
    assert list(found[columns]) == ["a", "4w+", "28d", 30, 50, "strong"]
    assert score_sources(frames, "UTC", Rules(leads=["7d"]))["longer_leads"].empty


def test_one_dead_series_is_a_clear_failure_and_a_poor_one_is_not():
    def series(name, missed):
        return daily([20 if 7 * number % 30 < missed else 5 for number in range(30)], series=name)

    bands = series("dead", 30) + series("poor", 12) + [row for name in "abcdefgh" for row in series(name, 2)]
    slices = score(bands)["slices"]
    assert list(slices.loc[slices["hot_spot"], "slice"][:2]) == ["dead", "poor"]
    assert list(slices.loc[slices["clear_failure"], "slice"]) == ["dead"]


def test_the_settings_win_over_listed_labels_and_the_first_match_over_the_next():
    entries = [
        SeriesSettings(name="a", labels={"team": "web"}),
        SeriesSettings(name="*", labels={"tier": 2}),
        SeriesSettings(name="a", labels={"team": "db", "tier": 3}),
    ]
    rows = pd.DataFrame({"series": list("abbc"), "team": ["old", "db", "", ""], "rack": [1, None, 7, None]})
    found = Labels(entries, listed_labels(rows)).of(pd.Index(list("abc"))).fillna("-")
    assert found.to_dict("list") == {"rack": ["1", "7", "-"], "team": ["web", "db", "-"], "tier": ["2"] * 3}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            {"series": ["a", "a"], "team": ["web", "db"]},
            "'a' is labelled twice: its team is both 'web' and 'db'",
        ),
        ({"series": range(3000), "team": range(3000)}, "it has 3,000 values, and the most is 200"),
        ({"series": ["a"], "taem": ["web"]}, "no series has that label. The labels are: taem"),
        ({"host": ["a"], "team": ["web"]}, "one column 'series'"),
    ],
)
def test_labels_that_cannot_be_grouped_by_get_one_clear_message(labels, message):
    with pytest.raises(ValueError, match=message):
        score_bands(messy_rows(0)[0].assign(actual=1), by="team", labels=pd.DataFrame(labels))


def test_a_lead_is_chosen_by_its_length_and_one_not_scored_is_explained():
    scored = [
        MAIN,
        Scope("28d"),
        Scope(None, "team", "a"),
        Scope("28d", "team", "a"),
        Scope("28d", "team", "b"),
    ]
    assert choose_scopes(scored, "4w", "team") == scored[3:]
    assert choose_scopes(scored, None, None) == [MAIN]
    with pytest.raises(ValueError, match="'7d' was not scored: leads was 28d"):
        choose_scopes(scored, "7d", None)
    with pytest.raises(ValueError, match="'team' was not scored: group_by was not set"):
        choose_scopes([MAIN], None, "team")
