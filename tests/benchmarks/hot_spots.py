"""False and true hot spots among 500 series: `python -m tests.benchmarks.hot_spots`."""

import numpy as np
import pandas as pd
from scipy import stats

from scoring import score_bands
from tests.benchmarks.evidence import errors

SERIES = 500


def hot_series(random, periods, autocorrelation, failing):
    """The series named as hot spots, when 90% is promised and the first `failing` series cover 40%."""
    times = pd.date_range("2026-06-01", periods=periods, freq=pd.Timedelta(days=30) / periods)
    rows = pd.MultiIndex.from_product([range(SERIES), times], names=["series", "period"]).to_frame(
        index=False
    )
    half = stats.norm.ppf(np.where(rows["series"] < failing, 0.7, 0.95))
    actual = errors(random, (SERIES, periods), autocorrelation).ravel()
    slices = score_bands(rows.assign(agent="a", target_pct=90, low=-half, high=half, actual=actual))["slices"]
    return set(slices.query("dimension == 'series' and hot_spot")["slice"].astype(int))


def main(months=100):
    print("| periods, autocorrelation | all honest: months with any hot spot | one series at 40%: found |")
    print("|---|---|---|")
    random = np.random.default_rng(0)
    for case in [(30, 0), (30, 0.6), (720, 0.8), (720, 0.95)]:
        false = np.mean([bool(hot_series(random, *case, failing=0)) for _ in range(months)])
        found = np.mean([0 in hot_series(random, *case, failing=1) for _ in range(months)])
        print(f"| {case[0]}, {case[1]} | {false:.0%} | {found:.0%} |", flush=True)


if __name__ == "__main__":
    main()
