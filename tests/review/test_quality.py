import pandas as pd
import pytest

from pipelines.review.figures.results import RowCount, typed
from pipelines.review.figures.rows import Rows
from pipelines.settings.alerts import AlertSettings
from scoring.schema.columns import NO_AGENT
from scoring.schema.tables import conform


def problem(counts, **settings):
    rows = [
        {
            "agent": agent,
            "source": source[0] if source else "forecast_bands",
            "reason": reason,
            "count": count,
            "note": "Set min_lead." if reason == "late" else None,
        }
        for (agent, reason, *source), count in counts.items()
    ]
    limit_pct = AlertSettings(**settings).max_unscorable_pct
    return Rows(typed(RowCount, conform("rows", pd.DataFrame(rows)))).problem(limit_pct)


@pytest.mark.parametrize(
    "counts",
    [
        {("a", "scored"): 80, ("a", "no_actual"): 20},
        {("a", "scored"): 1, ("a", "superseded"): 500, ("a", "duplicate"): 500, ("b", "excluded"): 500},
        {("a", "scored"): 99, (NO_AGENT, "invalid"): 1},
    ],
)
def test_rows_within_the_limit_or_set_aside_on_purpose_are_no_problem(counts):
    assert problem(counts) is None


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ({}, "No forecasts were found"),
        ({("a", "excluded"): 5}, "None of the 5 rows could be scored: 5 excluded."),
        (
            {("a", "scored"): 79, ("a", "invalid"): 6, ("a", "late"): 15, ("a", "superseded"): 900},
            "21 of 100 rows (21%) could not be scored, over the limit of 20%: "
            "15 late, 6 invalid. Set min_lead.",
        ),
        (
            {("a", "scored"): 990, ("b", "no_actual"): 10, ("b", "scored"): 9},
            "Most rows of b could not be scored: 10 no_actual.",
        ),
    ],
)
def test_a_problem_is_put_in_words(counts, words):
    assert problem(counts).startswith(words)


def test_scored_probabilities_do_not_hide_an_agents_lost_bands():
    counts = {("a", "scored"): 990, ("b", "no_actual"): 30, ("b", "scored", "forecast_probabilities"): 99}
    assert problem(counts).startswith("Most rows of b")


def test_the_limit_is_a_setting():
    assert problem({("a", "scored"): 97, ("a", "late"): 3}, max_unscorable_pct=2.5)
    assert problem({("a", "scored"): 1, ("b", "late"): 99}, max_unscorable_pct=100) is None
