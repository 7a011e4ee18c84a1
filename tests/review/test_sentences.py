import re

import numpy as np
import pandas as pd
import pytest

from pipelines.common.months import month_range
from pipelines.pages.page import render_report
from pipelines.review.findings.capacity import outlook_headline
from pipelines.review.reading import review_month
from pipelines.settings.model import Settings
from scoring.schema.rules import Rules
from scoring.schema.tables import conform
from tests.pages.months import MONTH_BEFORE, bands, probabilities, report, score, section, text


def test_the_summary_says_who_broke_a_promise_how_badly_and_where():
    page = report(
        bands("fine", above=30, below=30),
        bands("slightly", above=60, below=45),
        bands("badly", above=30, below=30),
        bands("badly", above=300, below=60, series="db"),
    )
    summary = text(section(page, "summary"))
    assert "2 of 3 agents broke a promise." in summary
    assert re.search(
        "badly ▼ overconfident It was overconfident: promised 90%, covered 65%.*slightly", summary
    )
    assert "fine" not in summary
    agent = text(section(page, "agent-1"))
    assert "Of 1,200 periods, demand was above the band in 330 and below it in 90." in agent
    assert "The worst series is db: promised 90%, covered 40% of 600 periods" in agent
    assert "the 90% band of db" in agent


def test_only_a_clean_month_reads_as_healthy():
    page = report(bands("a", above=40, below=20), bands("b", above=2))
    assert "All 2 agents kept their promises; 1 with more caution than needed." in page


def test_a_month_without_forecasts_is_not_healthy():
    for parts in ([], [bands("a", above=30, below=30, month=MONTH_BEFORE)]):
        summary = text(section(report(*parts), "summary"))
        assert "No forecasts were found for March 2026, so nothing was checked." in summary
        assert "calibrated" not in summary


def test_a_month_without_actuals_is_not_healthy():
    page = report(bands("a").assign(actual=np.nan))
    assert "No forecast for March 2026 could be scored" in page
    assert re.search("No actual to compare with .*600 100%", text(section(page, "agent-1")))


@pytest.mark.slow
def test_an_agent_that_stopped_is_named_for_three_months():
    steady = [
        bands("steady", above=30, below=30, month=month) for month in month_range(MONTH_BEFORE, "2026-06")
    ]
    parts = [*steady, bands("quiet", above=30, below=30, month=MONTH_BEFORE)]
    tables = score(*parts)

    def report_of(month):
        return render_report(review_month(month, tables, Rules(), Settings()))

    summary = text(section(report_of("2026-03"), "summary"))
    assert "Of 2 agents, 1 stopped forecasting." in summary
    assert "quiet ✕ stopped It stopped forecasting: no bands for 2026-03." in summary

    assert "quiet ✕ stopped" in text(section(report_of("2026-05"), "summary"))
    later = report_of("2026-06")
    assert "quiet" not in text(section(later, "summary"))
    assert section(later, "overview").count('href="#stopped"') == 4


@pytest.mark.slow
def test_a_long_summary_is_cut_but_still_names_who_stopped():
    page = report(bands("quiet", month=MONTH_BEFORE), *(bands(f"a{n}", above=200) for n in range(9)))
    assert re.search("And 2 more: .* Stopped: quiet", text(section(page, "summary")))


def test_an_agent_that_keeps_its_probabilities_but_drops_its_bands_has_stopped():
    page = report(bands("both", above=30, below=30, month=MONTH_BEFORE), probabilities("both", 0.7))
    assert "both ✕ stopped It stopped forecasting: no bands for 2026-03." in text(section(page, "summary"))


@pytest.mark.parametrize(
    ("parts", "sentence"),
    [
        (
            [bands("a", 99, above=30)],
            "promised 99%, covered 95%, so it missed 5.0 times as often as promised.",
        ),
        (
            [bands("a", 90, above=30, below=30), bands("a", 91, above=30, below=30).eval("high = high - 1")],
            "600 bands crossed another level's band.",
        ),
        (
            [
                bands("a", above=33, below=34, periods=672, month=MONTH_BEFORE),
                bands("a", above=7, below=8, periods=150),
            ],
            "neither bands nor demand since 2026-03-07 for api.",
        ),
        (
            [bands("a", above=30, below=30), bands("a", series="new").assign(actual=np.nan)],
            "It was not checked in full: no demand since 2026-03-01 for new.",
        ),
        (
            [bands("a", above=21, below=21, series=f"s{n}") for n in range(9)]
            + [bands("a", above=240, series="db")],
            "promised 90%, covered 60% on db.",
        ),
    ],
    ids=["broken_within_tolerance", "not_nested", "stopped midway", "half unscored", "hot spot"],
)
@pytest.mark.slow
def test_a_calibrated_verdict_does_not_hide_trouble(parts, sentence):
    page = report(*parts)
    assert "Of 1 agent, 1 needs a look." in page
    assert sentence in text(section(page, "summary"))
    assert "What to do" in section(page, "agent-1")


def test_off_peak_is_not_blamed_for_being_most_of_the_month():
    # Demand rises, so the last three days are the peaks. They cover 2 of 3, and the other days 14 of 27.
    month = bands("a", periods=30, freq="D")
    month.loc[[*range(1, 27, 2), 28], "actual"] += 20
    agent = text(section(report(month), "agent-1"))
    assert "covered 53% of 30 periods" in agent
    assert "off-peak" not in agent


def test_misses_spread_at_random_blame_no_hour():
    agent = text(section(report(bands("a", above=70, below=50)), "agent-1"))
    assert "covered 80% of 600 periods" in agent
    assert "hour" not in agent


def test_an_hour_far_worse_than_others_that_also_fall_short_is_named():
    month = bands("a", above=50, below=50)
    month.loc[month["period"].dt.hour == 9, "actual"] += 50
    assert "The promise fails more at hour 09:00 than elsewhere." in text(section(report(month), "agent-1"))


def test_every_hour_that_fails_more_is_counted():
    month = bands("a", above=10, below=10)
    month.loc[month["period"].dt.hour < 10, "actual"] += 50
    agent = text(section(report(month), "agent-1"))
    assert re.search(r"fails more at hour \S+, hour \S+, hour \S+ and 7 more than elsewhere", agent)
    assert "Hot spots worst 8 of 10" in agent


def test_an_outlook_of_no_series_says_so():
    assert outlook_headline(conform("outlook")).startswith("There is no outlook")


def test_a_hot_spot_that_covers_more_than_the_rest_is_not_said_to_fail_more():
    # api covers 70%. The four others cover one period of two each: worse, but too few to be hot.
    small = [bands("a", above=1, periods=2, series=f"s{n}") for n in range(4)]
    agent = text(section(report(bands("a", above=90, below=90), *small), "agent-1"))
    assert "Hot spots Where Promised Covered Largest shortfall api 90% 70%" in agent
    assert "fails more at api" not in agent


def test_a_lasting_fault_says_for_how_long():
    page = report(bands("a", above=90, below=90, month=MONTH_BEFORE), bands("a", above=100, below=80))
    assert "It has been overconfident for 2 months." in text(section(page, "agent-1"))


def test_weak_evidence_asks_for_patience():
    agent = text(section(report(bands("a", above=5, periods=30, freq="D")), "agent-1"))
    assert "covered 83% of 30 periods" in agent
    assert "The gap could still be chance." in agent
    assert "It needs no change unless it fails again; to be safe until then, raise the top" in agent


def test_probabilities_get_a_table_a_verdict_and_advice():
    page = report(probabilities("sure", 0.95), probabilities("honest", 0.7))
    # Brier: 0.7 × 0.05² + 0.3 × 0.95² and 0.7 × 0.3; the base rate's is 0.25.
    table = text(section(page, "probabilities"))
    assert "sure ▼ overconfident beyond chance 400 0.27" in table
    assert "0.250 -0.09 honest ● calibrated 400 0.210 0.000 0.16" in table
    # logit(0.7) / logit(0.95)
    assert "towards 50%: multiply their log-odds by 0.29." in page
    assert "said 95%, 70% of 200 happened" in section(page, "agent-1")
    assert 'id="leaderboard"' not in page


def test_rows_without_an_agent_are_counted():
    page = report(pd.concat([bands("a", above=30, below=30), bands(None, periods=10)]))
    assert "600 of 610 forecast rows scored (98%). Not scored: not a valid forecast (10)." in page


@pytest.mark.slow
def test_later_months_do_not_show():
    page = report(bands("a", above=30, below=30), bands("newcomer", above=300, month="2026-04"))
    assert "newcomer" not in page
    assert "The one agent kept its promises." in page
