"""How corrected bands do on real and simulated data: `python -m tests.benchmarks.corrections`."""

import numpy as np
import pandas as pd
from scipy import stats

from scoring import correct_bands
from tests.benchmarks.evidence import errors
from tests.support.environment import PROJECT

HALF_WIDTH = stats.norm.ppf(0.95)
STEPS = {"weekly": ("7D", 20, 0), "daily": ("D", 20, 0.6), "hourly": ("h", 5, 0.9)}
# Actuals from standard normal noise, the month's number from 0, and a generator.
SHAPES = {
    "honest": lambda noise, month, _: noise,
    "twice the noise": lambda noise, month, _: 2 * noise,
    "under half the noise": lambda noise, month, _: 0.4 * noise,
    "each series off in its own way": lambda noise, month, random: (
        noise * random.lognormal(0, 0.5, (len(noise), 1)) + random.normal(size=(len(noise), 1))
    ),
    "heavy tails": lambda noise, month, _: stats.t.ppf(stats.norm.cdf(noise), 2),
    "a trend": lambda noise, month, _: noise + 0.7 * month,
    "a shift in month 4": lambda noise, month, _: noise + 10 * (month >= 3),
    "an incident in month 4": lambda noise, month, _: noise + 10 * (month // 1 == 3),
    "a yearly season": lambda noise, month, _: noise + 2 * np.sin(month * np.pi / 6),
    "noise that grows 8% a month": lambda noise, month, _: noise * 1.08**month,
}


def simulated(random, shape, step="D", series=20, autocorrelation=0.6, months=15):
    """90% bands that are right for standard normal actuals, with the actuals of `shape`."""
    start = pd.Timestamp("2025-01-01")
    periods = pd.date_range(start, start + pd.DateOffset(months=months), freq=step, inclusive="left")
    month = (12 * (periods.year - 2025) + periods.month - 1 + (periods.day - 1) / 31).to_numpy()
    actual = shape(errors(random, (series, len(periods)), autocorrelation), month, random)
    rows = pd.MultiIndex.from_product([range(series), periods], names=["series", "period"]).to_frame(
        index=False
    )
    return rows.assign(agent="a", target_pct=90, low=-HALF_WIDTH, high=HALF_WIDTH, actual=actual.ravel())


def outcomes(bands, corrected):
    """`bands`, which have their `actual`, with whether each is `covered` and its interval `score`, before
    and after. Scores are scaled by the series' mean absolute demand.
    """
    actual, share = bands["actual"].to_numpy(), (100 - bands["target_pct"].to_numpy()) / 200
    size = bands["actual"].abs().groupby(bands["series"]).transform("mean").to_numpy()
    for when, frame in {"before": bands, "after": corrected}.items():
        low, high = frame["low"].to_numpy(), frame["high"].to_numpy()
        outside = np.maximum(low - actual, 0) + np.maximum(actual - high, 0)
        columns = {
            "covered": outside == 0,
            "width": high - low,
            "score": (high - low + outside / share) / size,
        }
        bands = bands.assign(**{f"{name}_{when}": values for name, values in columns.items()})
    return bands


def summary(rows):
    return pd.Series(
        {
            "before": 100 * rows["covered_before"].mean(),
            "after": 100 * rows["covered_after"].mean(),
            "worst_series": 100 * rows.groupby("series")["covered_after"].mean().min(),
            "score_ratio": rows["score_after"].sum() / rows["score_before"].sum(),
        }
    )


def real(folder, demand_file, first, timezone="UTC"):
    """A summary for each agent and lead in days, of the periods from `first`."""
    bands, demand = (pd.read_csv(folder / name) for name in ("forecast_bands.csv.gz", demand_file))
    bands = bands.merge(demand).dropna(subset=["low", "high", "actual"], ignore_index=True)
    corrected = correct_bands(bands, demand, timezone=timezone)
    lead = (corrected["period"] - corrected["issued_at"]).dt.days.fillna(0)
    rows = outcomes(bands.assign(lead=lead), corrected)
    return rows[rows["period"] >= first].groupby(["agent", "lead"]).apply(summary)


def main():
    if (data := PROJECT.parent / "shared" / "data").exists():
        print(real(data / "vm-demand", "daily_peak.csv.gz", "2023").round(3))
        print(real(data / "grid-load", "realised_demand.csv.gz", "2022-04", "Europe/Brussels").round(3))
    print("| actuals | " + " | ".join(STEPS) + " |\n" + "|---" * (1 + len(STEPS)) + "|")
    random = np.random.default_rng(0)
    for name, shape in SHAPES.items():
        cells = []
        for step in STEPS.values():
            bands = simulated(random, shape, *step)
            found = summary(outcomes(bands, correct_bands(bands)).query("period >= '2025-06-01'"))
            cells.append(f"{found['before']:.0f} → {found['after']:.0f}%, {found['score_ratio']:.2f}")
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
