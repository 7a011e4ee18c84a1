"""The vectorised scorer against a plain loop, and against itself in batches."""

import math
from statistics import fmean
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring import score_band_calibration
from scoring.api import score_months
from scoring.bands.tally.batch import tally_batch
from scoring.bands.tally.merging import merge_tallies
from scoring.month import month_tables
from scoring.schema.conversion import source_table
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from tests.scoring import plain_loop

LEVELS = [(90, None), (90, 5), (50, None), (89, 10), (80, 0), (0.9, None)]
TIMES = ("period", "issued_at", "recorded_at")


def messy_month(seed, rows=150):
    """Few keys and many rows, so that every reason comes up. No actual equals a bound or a point."""
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    def place():
        return {"series": pick("x", "y", "z"), "period": pick(10, 11, 12)}

    bands = [
        {"agent": pick("a", "b", "c"), **place(), "issued_at": pick(None, 8, 9, 11)}
        | dict(zip(["target_pct", "below_pct"], pick(*LEVELS), strict=True))
        | {
            "low": pick(1, 1, 2, 2, 4, 4, 9, None),
            "high": pick(4, 7, 7, 8, 8, 9, None),
            "point": pick(None, 4, 5),
        }
        for _ in range(random.integers(rows))
    ]
    demand = [
        {
            **place(),
            "recorded_at": pick(None, 13, 14),
            "actual": pick(0.5, 3.5, 3.5, 6.5, 12.5, None, math.inf),
        }
        for _ in range(16)
    ]
    return bands + bands[:5], demand


def as_frame(rows, source):
    frame = pd.DataFrame(rows, columns=list(source.columns))
    days = {name: pd.to_timedelta(frame[name].astype(float), unit="D") for name in TIMES if name in frame}
    return frame.assign(**{name: pd.Timestamp("2026-02-28") + later for name, later in days.items()})


@settings(max_examples=30)
@given(
    st.integers(0, 2**32), st.sampled_from(["latest", "all"]), st.booleans(), st.sampled_from([1, 50, 10**6])
)
@pytest.mark.slow
def test_the_scorer_equals_a_plain_loop_at_any_batch_size(seed, forecasts, allow_late, batch_rows):
    bands, demand = messy_month(seed)
    counts, scored = plain_loop.sift(bands, demand, forecasts, allow_late)
    frames = {BANDS.name: as_frame(bands, BANDS), DEMAND.name: as_frame(demand, DEMAND)}
    with patch("scoring.api._BATCH_ROWS", batch_rows):
        # The rows are scattered at random, and each band is meant for the actual stamped with it.
        rules = Rules(forecasts=forecasts, allow_late=allow_late, aggregate="instant")
        tables = score_months(frames, "UTC", rules)

    assert tables["rows"].set_index(["agent", "reason"])["count"].to_dict() == counts
    assert tables["rows"]["count"].sum() == len(bands)
    cards = tables["scorecards"].query("periods > 0").set_index(["agent", "target_pct", "below_pct"])
    by_level = plain_loop.grouped(scored, lambda band: (band["agent"], *plain_loop.level(band)))
    assert set(cards.index) == set(by_level)
    for promise, own in by_level.items():
        expected = score_band_calibration(
            *([b[name] for b in own] for name in ("low", "high", "actual")), promise[1]
        )
        assert [
            f"{name}={cards.loc[promise, name]}" for name, _, _ in (e.partition("=") for e in expected)
        ] == expected

    answers = plain_loop.answers(scored, forecasts)
    wis = tables["metrics"].query("metric == 'wis'").set_index("agent")["value"]
    skill = tables["leaderboard"].set_index("agent")["relative_skill_unscaled"]
    for agent, own in answers.items():
        assert wis[agent] == pytest.approx(
            fmean(plain_loop.wis(b, plain_loop.point_of(b)) for b in own.values())
        )
        assert skill[agent] == pytest.approx(plain_loop.relative_skill(own, answers.values()))


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from(["latest", "all"]))
@pytest.mark.slow
def test_neither_batches_nor_the_order_of_rows_change_the_results(seed, forecasts):
    rules = Rules(forecasts=forecasts)
    bands, demand = map(as_frame, messy_month(seed, rows=300), (BANDS, DEMAND))

    def tables(batches):
        tallies = [
            tally_batch(source_table(BANDS, some, "UTC"), source_table(DEMAND, met, "UTC"), "UTC", rules)
            for some, met in batches
        ]
        nothing = (source.schema.empty_table() for source in (PROBABILITIES, OUTCOMES))
        return month_tables("2026-03", merge_tallies(tallies), *nothing, "UTC", rules)

    shuffled = bands.sample(frac=1, random_state=1)
    names = ("z", "none", "x", "y")
    in_batches = tables([[rows[rows["series"] == name] for rows in (shuffled, demand)] for name in names])
    for name, whole in tables([(bands, demand)]).items():
        pd.testing.assert_frame_equal(in_batches[name], whole, rtol=1e-9, obj=name)
