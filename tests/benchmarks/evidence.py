"""How often simulated agents are called overconfident and critical: `python -m tests.benchmarks.evidence`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, stats

from scoring.api import score_sources
from scoring.schema.rules import Rules


class Case(NamedTuple):
    periods: int  # a month's worth: 4 is weekly, 30 daily, 720 hourly
    series: int
    autocorrelation: float
    shared: float = 0


CASES = [
    Case(30, 1, 0),
    Case(30, 1, 0.6),
    Case(720, 1, 0.8),
    Case(720, 1, 0.95),
    Case(30, 20, 0.6, 0.5),
    Case(4, 1, 0),
    Case(4, 1, 0.6),
    Case(4, 20, 0.6, 0.5),
]


def errors(random, shape, autocorrelation):
    """Gaussian AR(1) along the last axis, with variance 1 from the start."""
    shocks = random.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - autocorrelation**2)
    return signal.lfilter([1], [1, -autocorrelation], shocks)


def simulated_periods(case):
    if case.periods == 4:
        return pd.date_range("2025-12-01", "2026-11-30", freq="7D")[:-1]
    step = pd.Timedelta(days=30) / case.periods
    starts = pd.to_datetime(["2026-09-01", "2026-10-01", "2026-11-01"])
    return pd.DatetimeIndex([start + step * number for start in starts for number in range(case.periods)])


def simulate(case, levels, true_pct, agents, seed):
    """The share of agents with each outcome in the last month. They are honest if `true_pct` is None."""
    random, periods = np.random.default_rng(seed), simulated_periods(case)
    own, common = (errors(random, (agents, n, len(periods)), case.autocorrelation) for n in (case.series, 1))
    centre = (np.sqrt(1 - case.shared) * own + np.sqrt(case.shared) * common).ravel()
    keys = [[f"a{n}" for n in range(agents)], [f"s{n}" for n in range(case.series)], periods]
    rows = pd.MultiIndex.from_product(keys, names=["agent", "series", "period"]).to_frame(index=False)
    halves = {target: stats.norm.ppf(0.5 + (true_pct or target) / 200) for target in levels}
    bands = pd.concat(
        rows.assign(target_pct=t, low=centre - half, high=centre + half) for t, half in halves.items()
    )
    sources = {"forecast_bands": bands, "realised_demand": rows[rows["agent"] == "a0"].assign(actual=0.0)}
    # Each agent is judged as in a fleet of one.
    tables = score_sources(sources, "UTC", Rules(), false_pages=agents)
    cards, trends = (tables[name].query("month == '2026-11'") for name in ("scorecards", "trends"))
    overconfident = cards["verdict"] == "overconfident"
    outcomes = {
        "verdict": overconfident,
        "strong": overconfident & (cards["evidence"] == "strong"),
        "critical": trends["severity"] == "critical",
    }
    return {name: flags.groupby(cards["agent"].to_numpy()).any().mean() for name, flags in outcomes.items()}


def main(rounds=8, agents=250):
    def shares(case, levels, true_pct):
        return pd.DataFrame([simulate(case, levels, true_pct, agents, seed) for seed in range(rounds)]).mean()

    print(f"{rounds * agents} months each, with a 90% promise; four levels are 50, 80, 90 and 95%.\n")
    print("| periods × series, autocorrelation, shared part | honest: verdict | strong | critical ", end="")
    print("| critical, four levels | true 75%: strong | critical |\n" + "|---" * 7 + "|")
    for case in CASES:
        honest, poor = shares(case, (90,), None), shares(case, (90,), 75)
        four = shares(case, (50, 80, 90, 95), None)
        cells = [f"{share:.1%}" for share in (*honest, four["critical"])]
        cells += [f"{poor[name]:.0%}" for name in ("strong", "critical")]
        name = f"{case.periods} × {case.series}, {case.autocorrelation:g}, {case.shared or '–'}"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
