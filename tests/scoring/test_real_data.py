"""The frame API against figures that were computed elsewhere."""

import numpy as np
import pandas as pd
import pytest

from scoring import relative_skill, score_bands
from tests.benchmarks.early_warning_replay import replay
from tests.support.environment import shared_data

pytestmark = pytest.mark.slow


def sources(name):
    return [
        pd.read_csv(shared_data(f"{name}/{table}.csv.gz")) for table in ("forecast_bands", "realised_demand")
    ]


def test_monthly_wis_is_the_published_one():
    expected = pd.read_csv(shared_data("metrocast/expected.csv")).groupby(["month", "agent"])["wis"].first()
    metrics = score_bands(*sources("metrocast"), forecasts="all")["metrics"]
    wis = metrics.query("metric == 'wis'").set_index(["month", "agent"])["value"].dropna()
    assert wis.to_dict() == pytest.approx(expected.to_dict(), abs=1e-9, rel=0)


def test_relative_skill_by_period_is_the_published_one():
    published = pd.read_csv(shared_data("metrocast/published/ili-ed-visits/target_end_date/scores.csv"))
    # In these weeks the publisher matches on a horizon that is out of step, which bands do not have.
    out_of_step = published["target_end_date"].between("2025-02-22", "2025-03-15")
    published = published[~out_of_step | (published["model_id"] == "epiENGAGE-baseline")]
    expected = published.set_index(["target_end_date", "model_id"])["wis_scaled_relative_skill"]
    skill = relative_skill(*sources("metrocast"), by="period", forecasts="all", baseline="epiENGAGE-baseline")
    ours = skill.set_index([skill["period"].dt.strftime("%Y-%m-%d"), "agent"])["relative_skill_unscaled"]
    assert len(expected) == 80
    np.testing.assert_allclose(ours[expected.index], expected, rtol=1e-8)


def test_the_hourly_maximum_is_the_daily_peak():
    bands, hourly, peaks = (
        pd.read_csv(shared_data(f"vm-demand/{name}.csv.gz"))
        for name in ("forecast_bands", "hourly_demand", "daily_peak")
    )
    bands = bands[bands["period"].between("2023-02", "2023-04")]
    aggregated = score_bands(bands, hourly, aggregate="max")
    for name, expected in score_bands(bands, peaks).items():
        assert len(expected)
        pd.testing.assert_frame_equal(aggregated[name], expected, check_exact=True)


def test_the_watch_warns_of_the_grids_worst_month_and_never_of_its_good_forecast():
    warned = replay(shared_data("grid-load")).dropna(subset="warned_on")
    assert "most-recent" not in set(warned["agent"])
    assert set(warned["verdict"]) == {"overconfident"} and "2022-12" in set(warned["month"])
