import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pipelines.common.wording import listed, short_name, shorten, shorten_apart
from pipelines.pages import page
from pipelines.pages.charts import coverage as coverage_charts
from pipelines.pages.charts.demand import demand_against_band
from pipelines.pages.charts.drawing import Axis
from pipelines.pages.charts.verdict_grid import verdict_grid
from scoring.bands.tally import traces
from tests.pages.months import AWKWARD_NAMES, MONTH, bands, report, review, score, section, text


def image(chart, agent=None):
    return ElementTree.fromstring(base64.b64decode(re.search(r"base64,([^)]+)", chart.markdown(agent))[1]))


def coverage_by(what, month):
    charts = coverage_charts.agent_charts(month.agents[0], month)
    return next(chart for chart in charts if chart and chart.title == f"Coverage by {what}")


def demand_chart(month, agent="a"):
    return demand_against_band(page.AgentSeries(month).traces[agent], month.settings.timezone)


def find(svg, tag, style):
    return svg.findall(f".//{{*}}{tag}[@class='{style}']")


def test_coverage_is_drawn_where_the_axis_says():
    svg = image(coverage_charts.promises_by_agent(review(bands("a", above=180))))
    ticks = {label.text: label.get("x") for label in find(svg, "text", "middle")}
    assert svg.find(".//{*}use[@href='#overconfident']").get("x") == ticks["70%"]
    assert find(svg, "line", "promise")[0].get("x1") == ticks["90%"]
    # The axis runs from 65% to 100%, and the tolerance from 85% to 95%.
    assert [find(svg, "rect", "tolerance")[0].get(name) for name in ("x", "width")] == ["57.1%", "28.6%"]
    bounds = find(svg, "line", "range")[0]
    assert float(bounds.get("x1")[:-1]) < float(ticks["70%"][:-1]) < float(bounds.get("x2")[:-1])


def test_lone_misses_among_a_month_of_minutes_stay_visible():
    minutes = bands("a", periods=31 * 1440, freq="min")
    minutes.loc[[19 * 1440 + 7, 3 * 1440 + 1], "actual"] += [50, -10.1]
    chart = demand_chart(review(minutes))
    svg = image(chart)
    assert "Thinned" in chart.note
    assert len(find(svg, "g", "above")[0]) == 1
    # 19 and 3 of 31 days, across 1500 units. The tiny miss is still 3 pixels long.
    assert find(svg, "path", "bars-above")[0].get("d") == "M920 49v-46"
    assert find(svg, "path", "bars-below")[0].get("d") == "M145 49v3"
    assert "up to 40 above, 0.1 below" in chart.body


def test_four_periods_a_day_are_drawn_close_up_at_the_level_that_is_furthest_off():
    surer = bands("a", above=120, periods=120, freq="6h")
    chart = demand_chart(review(surer, surer.assign(target_pct=80, high=surer["high"] - 2)))
    assert chart.subject == "api, 90% band"
    assert chart.note.startswith("The worst week")


def test_days_are_those_of_the_time_zone():
    days = bands("a", periods=30, freq="D")
    days["period"] = pd.date_range(MONTH, periods=30, freq="D", tz="Asia/Tokyo")
    days.loc[7, "actual"] += 20
    svg = image(demand_chart(review(days, timezone="Asia/Tokyo")))
    eighth = next(label for label in svg.findall(".//{*}text") if label.text == "8 Mar")
    assert [dot.get("cx") for dot in find(svg, "g", "above")[0]] == [eighth.get("x")]


def test_no_line_is_drawn_through_missing_days():
    days = bands("a", periods=30, freq="D").drop(range(10, 20))
    svg = image(demand_chart(review(days)))
    assert find(svg, "path", "demand")[0].get("d").count("M") == 2


def test_several_issues_for_a_period_stand_side_by_side():
    weeks = bands("a", periods=4, freq="7D")
    issues = [weeks.assign(issued_at=weeks["period"] - pd.Timedelta(days=days)) for days in (1, 8)]
    issues[1]["high"] -= 15
    month = review(*issues, forecasts="all")
    svg = image(demand_chart(month))
    assert len(set(re.findall(r"M(\d+)", find(svg, "path", "band")[0].get("d")))) == 8
    assert [len(find(svg, "g", style)[0]) for style in ("above", "inside")] == [4, 4]


@pytest.mark.slow
def test_the_grid_and_the_history_leave_a_gap_for_a_month_without_results():
    month = review(bands("a", above=30, below=30, month="2026-01"), bands("a", above=200))
    for chart in (verdict_grid(month), coverage_by("month", month)):
        marks = image(chart).findall(".//{*}use")
        assert [mark.get("href") for mark in marks] == ["#calibrated", "#overconfident"]
        assert "Jan Feb Mar" in text(chart.body)


def test_a_report_lists_the_worst_series_and_counts_the_rest():
    agent = text(section(report(*(bands("a", above=10 * n, series=f"s{n}") for n in range(9))), "agent-1"))
    listed = agent.partition("Its series")[2].partition("Headroom is")[0]
    assert re.findall(r"s\d", listed) == [f"s{number}" for number in range(8, 0, -1)]
    assert "Rows 1 to 8 of 9" in listed


def test_the_worst_series_keep_their_rows_whatever_the_batches(monkeypatch):
    monkeypatch.setattr(traces, "_ROW_BUDGET", 250)
    misses = {
        ("a", "s1"): 50,
        ("a", "s2"): 20,
        ("a", "s3"): 40,
        ("a", "s4"): 30,
        ("b", "s2"): 5,
        ("b", "s4"): 2,
    }
    parts = [bands(agent, above=n, series=series, periods=100) for (agent, series), n in misses.items()]
    whole = score(*parts)["traces"]
    # The third overruns the budget, and each agent keeps its worst.
    kept = [["a", "s1"], ["a", "s3"], ["a", "s4"], ["b", "s2"]]
    assert whole[["agent", "series"]].drop_duplicates().to_numpy().tolist() == kept
    monkeypatch.setattr("scoring.api._BATCH_ROWS", 200)
    pd.testing.assert_frame_equal(score(*parts)["traces"], whole)


def test_lead_times_come_in_order():
    hours = bands("a", above=30, below=30)
    hours["issued_at"] = hours["period"] - pd.to_timedelta(np.tile([200, 2, 30], 200), unit="h")
    month = review(hours)
    chart = coverage_by("lead time", month)
    assert text(chart.body).endswith("1–6h 1–2d 1–2w")
    # 130 for the plot and 24 for its labels.
    assert chart.height == 154


@pytest.mark.parametrize(
    "changes",
    [
        {"low": 0.0, "high": 0.0, "actual": 0.0},
        {"low": -5e-9, "high": -1e-9, "actual": -7e-9},
        {"low": -1e308, "high": 1e308},
        {"low": np.nan, "below_pct": 0},
        {"high": np.inf},
        {"target_pct": 100},
        {"target_pct": 0.9},
    ],
    ids=str,
)
@pytest.mark.slow
def test_odd_bands_are_drawn_with_finite_numbers(changes):
    both = report(
        *(bands(f"a{many}", periods=many, series=f"s{many}").assign(**changes) for many in (1, 300))
    )
    for agent in (section(both, "agent-1"), section(both, "agent-2")):
        assert not re.search(r"\b(nan|inf|None)\b|\d{15}", agent)
        assert ("Demand against the band" in agent) == ("insufficient data" not in agent)


def test_names_stay_text_in_an_image():
    month = review(*(bands(name, above=200, series=name) for name in AWKWARD_NAMES))
    for agent in month.agents:
        chart = demand_chart(month, agent.name)
        assert agent.name[:3] in "".join(image(chart, agent.name).itertext())
        assert agent.name[:8] not in re.sub(r"base64,[^)]+", "", chart.markdown(agent.name))
    assert len(find(image(verdict_grid(month)), "text", "name")) == len(AWKWARD_NAMES)


def test_a_report_says_which_agents_have_no_charts(monkeypatch):
    monkeypatch.setattr(page, "MOST_CHARTED_AGENTS", 1)
    html = report(bands("worse", above=300), bands("better", above=200))
    assert "<svg" in section(html, "agent-1")
    assert "<svg" not in section(html, "agent-2")
    assert "Charts are drawn for the worst 1 agents only." in section(html, "agent-2")


@pytest.mark.parametrize(
    ("least", "most", "labels"),
    [
        (0, 100, "0 20 40 60 80 100"),
        (-0.25, 0.31, "-0.2 -0.1 0 0.1 0.2 0.3"),
        (11_200, 13_900, "11.5k 12k 12.5k 13k 13.5k"),
        (0, 4e7, "0 10M 20M 30M 40M"),
    ],
)
def test_axis_labels_are_round(least, most, labels):
    assert " ".join(label for _, label in Axis(least, most, 0, 100).labels()) == labels


def test_a_long_name_keeps_both_ends_and_a_list_never_hides_just_one():
    assert [listed("abcd"), listed("abcde")] == ["a, b, c and d", "a, b, c and 2 more"]
    assert shorten("forecaster-for-europe-west-1", 12) == "forec…est-1"
    assert shorten("需要予測エージェント", 12) == "需要予…ェント"


def test_names_that_differ_only_in_the_middle_stay_apart():
    names = [f"{'capacity-forecaster-' * 3}{region}{'-hourly-percentiles' * 3}" for region in ("eu", "us")]
    assert shorten_apart([*names, "cpu"], 18) == ["…aster-eu-hou…", "…aster-us-hou…", "cpu"]
    assert len({short_name(name) for name in names}) == 2
    assert max(len(short_name(name)) for name in names) <= 60


def test_a_report_says_how_many_agents_it_describes_and_still_ranks_the_rest(monkeypatch):
    monkeypatch.setattr(page, "MOST_DESCRIBED_AGENTS", 1)
    html = report(bands("worse", above=300), bands("better", above=200))
    assert 'id="agent-1"' in html and 'id="agent-2"' not in html
    assert '<a href="#agent-others"><bdi>better</bdi></a>' in section(html, "leaderboard")
    assert 'id="agent-others">This file describes the worst 1 of 2 agents.' in html
