"""Advice that names the series, the direction and the amount."""

import numpy as np
import pandas as pd
import pytest

from pipelines.review.reading import review_month
from pipelines.review.text.advice import advice
from pipelines.settings.model import Settings
from scoring import learn_corrections
from scoring.api import score_sources
from scoring.schema.rules import Rules

HOURS = pd.date_range("2026-03-01", "2026-05-01", freq="3h", inclusive="left")
# Nine in ten lie within the band of 90 to 110.
HONEST = np.resize([85, *np.linspace(91, 109, 18), 115], len(HOURS))
# A fifth lie on either end, so a 90% band must reach from 145 to 175.
HIGH = np.resize([145, 160, 175, 150, 170], len(HOURS))


def advised(month, target_pct=90, below_pct=None, only=None, **actuals):
    parts = [
        pd.DataFrame({"series": name, "period": HOURS, "actual": each}) for name, each in actuals.items()
    ]
    rows = pd.concat(parts).assign(agent="a", target_pct=target_pct, below_pct=below_pct, low=90, high=110)
    rows = rows[rows["period"].dt.strftime("%Y-%m") <= month]
    tables = score_sources({"forecast_bands": rows, "realised_demand": rows}, "UTC", Rules())
    review = review_month(month, tables | {"corrections": learn_corrections(rows)}, Rules(), Settings())
    return " ".join(advice(review.agents[0], only))


def test_only_the_series_that_shifted_is_named():
    said = advised("2026-03", web=HONEST, db=HONEST, queue=HIGH)
    assert "For queue, raise the top of the 90% band by 65 and raise its bottom by 55." in said
    assert "The other 2 series are not at fault." in said
    assert not any(word in said for word in ("web", "db", "Widen the"))


@pytest.mark.slow
def test_a_hot_spot_names_its_own_series_alone():
    said = advised("2026-03", only=["db"], web=HIGH - 100, db=HIGH - 90)
    assert "For db, lower the top of the 90% band by 25 and lower its bottom by 35." in said
    assert "web" not in said


@pytest.mark.slow
def test_the_corrections_stand_alone_where_every_series_is_short():
    said = advised("2026-03", 95, 0, web=HIGH)
    assert "Raise the 95% upper bound" not in said
    assert "For web, raise the 95% upper bound by 65." in said


@pytest.mark.slow
def test_it_says_how_the_earlier_corrections_did():
    said = advised("2026-04", web=HIGH)
    assert (
        "With the earlier corrections, the 90% band would have covered 100%, against 0% as published" in said
    )


def test_it_says_when_they_did_harm_although_the_verdict_is_fine():
    said = advised("2026-04", web=np.where(HOURS.month == 3, HIGH, HONEST))
    assert "did not help: the 90% band would have covered 0%, against 90% as published" in said
    assert "For web" not in said
