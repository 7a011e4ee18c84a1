"""One piece of advice, tried on the month that failed; the worst series; and the day that a fault began."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from pipelines.common.wording import command
from pipelines.review.findings import findings
from pipelines.review.reading import review_month
from pipelines.review.text.explanations import explain
from pipelines.settings.model import Settings
from scoring.api import score_sources
from scoring.formulas.surge import find_surge
from scoring.schema.rules import Rules
from tests.review.fleet import play

MARCH = "2026-03"
HOURS = pd.date_range("2026-03-01", "2026-05-01", freq="3h", inclusive="left")
# Nine in ten lie within the band of 90 to 110.
HONEST = np.resize([85, *np.linspace(91, 109, 18), 115], len(HOURS))
# A fifth lie on either end, so a 90% band must reach from 145 to 175.
HIGH = np.resize([145, 160, 175, 150, 170], len(HOURS))
NOISE = np.random.default_rng(3).permutation(norm.ppf((np.arange(len(HOURS)) + 0.5) / len(HOURS)))


def rows_of(month=MARCH, target_pct=90, below_pct=None, **actuals):
    parts = [
        pd.DataFrame({"series": name, "period": HOURS, "actual": each}) for name, each in actuals.items()
    ]
    rows = pd.concat(parts).assign(
        agent="a", target_pct=target_pct, below_pct=below_pct, low=90.0, high=110.0
    )
    return rows[rows["period"].dt.strftime("%Y-%m") <= month].reset_index(drop=True)


def scored(rows):
    return score_sources({"forecast_bands": rows, "realised_demand": rows}, "UTC", Rules())


def alerts_of(tables, month=MARCH, **settings):
    return findings(review_month(month, tables, Rules(), Settings.model_validate(settings)))


@pytest.fixture(scope="module")
def fleet():
    """An agent for each case, on series of its own, so that all are scored at once."""
    broken = (HOURS >= "2026-03-12") * 40
    cases = {
        "narrow": rows_of(web=100 + 8 * NOISE),
        "shifted": rows_of(web=HONEST, db=HONEST, queue=HIGH),
        "bound": rows_of(target_pct=95, below_pct=0, web=HIGH),
        "wide": rows_of(web=100 + 2 * NOISE),
        "late": rows_of(web=HONEST + broken),
        "spell": rows_of(web=HONEST + broken * (HOURS < "2026-03-19")),
        "spot": rows_of(web=HONEST + (HOURS >= "2026-03-08") * 40, **{f"s{n}": HONEST for n in range(19)}),
        "low": rows_of(web=np.resize([*np.linspace(92, 109, 22), 112, 113, 114], len(HOURS))),
        "stakes": rows_of(
            tiny=np.resize([100, 110.1, 110.1], len(HOURS)), large=np.resize([95, 99, 300], len(HOURS))
        ),
    }
    cases = {
        name: rows.assign(agent=name, series=f"{name}/" + rows["series"]) for name, rows in cases.items()
    }
    tables = scored(pd.concat(cases.values()))
    review = review_month(MARCH, tables, Rules(), Settings())
    return cases, tables, review, {one.agent: one for one in findings(review) if one.agent}


def test_the_advised_width_keeps_the_promise_in_the_month_that_failed(fleet):
    cases, _, _, alerts = fleet
    actual, alert = cases["narrow"]["actual"], alerts["narrow"]
    advised = r"Widen the 90% band to ([\d.]+) times its width, which would have covered about (\d+)%\."
    factor, said = map(float, re.fullmatch(advised, alert.details[0]).groups())
    # Errors of 8 in a band of ±10 cover 79%, and need ±1.645 × 8.
    assert alert.figures[0]["coverage_pct"] == pytest.approx(79, abs=2)
    assert factor == pytest.approx(1.32, abs=0.08)
    assert 100 * (abs(actual - 100) <= 10 * factor).mean() == pytest.approx(said, abs=1.5) and said >= 90


@pytest.mark.parametrize(
    ("agent", "advice"),
    [
        (
            "shifted",
            "Raise the top of the 90% band of shifted/queue by 3.3 times its width (about 66) and raise its "
            "bottom by 2.7 times its width (about 54), which would have covered about 100%.",
        ),
        (
            "bound",
            "Raise the 95% upper bound by 60% of its value (about 66), which would have covered about 100%.",
        ),
    ],
)
def test_only_what_is_off_is_moved(fleet, agent, advice):
    assert fleet[3][agent].details[0] == advice == explain(fleet[2].agent(agent)).to_do


def test_a_band_that_is_too_wide_is_narrowed(fleet):
    # ±1.645 × 2 is a third of ±10.
    assert re.match(
        r"Narrow the 90% band to 0.3\d* times .* about 9\d%", explain(fleet[2].agent("wide")).to_do
    )


def test_no_alert_has_more_than_five_lines_or_one_piece_of_advice(fleet):
    for alert in fleet[3].values():
        assert len(alert.details) <= 5
        assert ["would have covered" in line for line in alert.details[:2]] == [True, False]


def test_a_fault_that_began_within_the_month_names_the_day(fleet):
    said = {agent: " ".join(alert.details) for agent, alert in fleet[3].items()}
    assert "The misses rose sharply on 2026-03-12." in said["late"]
    assert "rose sharply on 2026-03-12, and fell back after 2026-03-18." in said["spell"]
    assert said["spell"].startswith("Find out what happened from 2026-03-12 to 2026-03-18; if it may recur")
    assert fleet[3]["spot"].kind == "hot_spot" and "rose sharply on 2026-03-08." in said["spot"]
    assert not any("rose sharply" in said[agent] for agent in ("narrow", "shifted", "low"))


def test_misses_that_are_spread_at_random_seldom_get_a_day():
    months = np.random.default_rng(0).random((300, 30)) < 0.3
    assert np.mean([bool(find_surge(missed * 1.0)) for missed in months]) < 0.05


def test_the_worst_series_has_the_most_at_stake_and_not_the_most_misses(fleet):
    _, tables, review, alerts = fleet
    assert alerts["stakes"].figures[0]["series"] == ["stakes/large", "stakes/tiny"]
    assert review.agent("stakes").worst_level.worst_series == "stakes/large"
    # 165 misses of 0.1 at 10,000 cost more than 82 of 190 at 1.
    prices = [{"name": "*/tiny", "shortfall_cost": 10_000}, {"name": "*", "shortfall_cost": 1}]
    [priced] = [one for one in alerts_of(tables, series=prices) if one.agent == "stakes"]
    assert priced.figures[0]["worst_series"] == "stakes/tiny"


def test_a_top_that_is_passed_too_often_is_a_warning_though_the_verdict_is_calibrated(fleet):
    alert, agent = fleet[3]["low"], fleet[2].agent("low")
    assert (alert.kind, alert.severity, agent.levels[0].verdict) == ("top_exceeded", "warning", "calibrated")
    assert (agent.levels[0].findings, agent.status.label) == ("top_exceeded", "needs a look")
    # 28 of 248. A top of 113 is passed in 9.
    assert alert.summary.endswith("passed the top of its 90% band in 11% of periods, against 5% promised")
    assert alert.details[0].startswith("Raise the top of the 90% band by 16% of its width (about 3.2), which")


@pytest.mark.slow
def test_months_together_show_a_top_that_is_too_low_and_only_a_top_that_holds_resolves_it():
    days = pd.date_range("2026-01-01", "2026-05-31")
    # One day in eight is a miss: above the band, but in May on either side in turn.
    actual = np.where(np.arange(len(days)) % 8 == 4, 115, 91 + np.arange(len(days)) % 17)
    actual[(days.month == 5) & (np.arange(len(days)) % 16 == 4)] = 85
    rows = pd.DataFrame({"agent": "a", "series": "web", "period": days, "actual": actual})
    tables, alerts, states = scored(rows.assign(target_pct=90, low=90, high=110)), [], []
    for month in ("2026-01", "2026-03", "2026-04", "2026-05"):
        _, alerts = play(tables, Settings(), month, alerts=alerts)
        states.append([one.state for one in alerts if one.kind == "top_exceeded"][-1:])
    assert states == [[], ["open"], ["open"], ["resolved"]]


@pytest.mark.parametrize("agent", ["cpu", "it's $HOME; *", "-1b"])
def test_a_suggested_command_can_be_pasted(agent, bandwatch):
    _, *arguments = shlex.split(command("alerts resolve", agent, month=MARCH, kind=None))
    assert agent in arguments and "--kind" not in arguments
    assert "No such option" not in bandwatch(*arguments, status=2).stderr


@pytest.mark.slow
def test_bands_that_have_become_empty_are_a_stop_until_they_can_be_scored():
    rows = rows_of("2026-04", web=HONEST)
    tables = scored(rows.assign(high=rows["high"].where(rows["period"] < "2026-03-27")))
    _, alerts = play(tables, Settings(), MARCH, "2026-04")
    [stop] = [one for one in alerts if one.kind == "agent_stopped"]
    assert (stop.summary, stop.state) == ("a stopped forecasting: no bands since 2026-03-27 for web", "open")
