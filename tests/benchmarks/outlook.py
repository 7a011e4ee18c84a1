"""How often the outlook's risk comes true: `python -m tests.benchmarks.outlook`."""

import numpy as np
import pandas as pd

from scoring.api import monthly_rows
from scoring.outlook.days import Horizon, summarise_days
from scoring.outlook.table import outlook_tables
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules
from tests.support.environment import PROJECT

VM_DEMAND = PROJECT.parent / "shared/data/vm-demand"
RISKS = (5, 10, 25)
# The limits that the chance of a breach is tried on, as multiples of the last 28 days' peak.
LIMITS = (1.0, 1.1, 1.2)


def replay(bands, demand, days, runs):
    """The outlook on each day for each (risk, limit as a multiple), with the `peak` that followed."""
    months, ended, rules = (
        dict(monthly_rows({"forecast_bands": bands, "realised_demand": demand}, "UTC", Rules())),
        {},
        Rules(),
    )
    actual = demand.assign(period=pd.to_datetime(demand["period"])).pivot(
        index="period", columns="series", values="actual"
    )
    found = []
    for day in days:
        horizon = Horizon.after(day.date(), 28)
        summaries = {
            month: ended[month]
            if month in ended
            else summarise_days(rows["forecast_bands"], rows["realised_demand"], horizon, "UTC", rules)
            for month, rows in months.items()
            if month in horizon.months
        }
        ended = {month: rows for month, rows in summaries.items() if month < horizon.month}
        recent, peak = actual[:day].tail(28).max(), actual[day:].iloc[1:29].max()
        for risk, multiple in runs:
            limits = [
                SeriesSettings(name=name, limit=multiple * value)
                for name, value in recent.items()
                if multiple
            ]
            rows = outlook_tables(summaries.values(), horizon, risk, rules, limits)["outlook"]
            found.append(
                rows.assign(
                    peak=rows["series"].map(peak), size=rows["series"].map(actual.mean()), multiple=multiple
                )
            )
    return pd.concat(found, ignore_index=True)


def summary(rows):
    def loss(held):
        over, risk = rows["peak"] - held, rows["risk_pct"] / 100
        return (np.maximum((1 - risk) * over, -risk * over) / rows["size"]).mean()

    return pd.Series(
        {
            "windows": rows["needed"].count(),
            "passed_pct": 100 * (rows["peak"] > rows["needed"]).mean(),
            "passed_top_pct": 100 * (rows["peak"] > rows["published_top"]).mean(),
            "loss_to_top": loss(rows["needed"]) / loss(rows["published_top"]),
            "loss_to_peak_plus_20": loss(rows["needed"]) / loss(1.2 * rows["recent_peak"]),
        }
    )


def brier(rows):
    passed = rows["peak"] > rows["limit"]
    score, of_base_rate = ((rows["breach_pct"] / 100 - passed) ** 2).mean(), passed.var(ddof=0)
    return pd.Series({"brier": score, "of_base_rate": of_base_rate, "ratio": score / of_base_rate})


def with_recommended(rows):
    return pd.concat([rows, rows[rows["recommended"]].assign(agent="(recommended)")], ignore_index=True)


def main():
    bands, demand = (pd.read_csv(VM_DEMAND / f"{name}.csv.gz") for name in ("forecast_bands", "daily_peak"))
    # Every Monday of 2023 whose 28 days are in the data.
    mondays = pd.date_range("2023-01-02", "2023-12-03", freq="W-MON")
    runs = [*((risk, 0) for risk in RISKS), *((5, multiple) for multiple in LIMITS)]
    rows = with_recommended(replay(bands, demand, mondays, runs))
    print(
        rows.query("multiple == 0")
        .groupby(["risk_pct", "agent"])
        .apply(lambda some: summary(some.assign(risk_pct=some.name[0])))
        .round(3)
        .to_string()
    )
    print(rows.query("multiple > 0").groupby("agent").apply(brier).round(3))


if __name__ == "__main__":
    main()
