"""The daily watch over a real year of grid load: `python -m tests.benchmarks.early_warning_replay`."""

import pandas as pd

from pipelines.settings.model import Settings
from pipelines.settings.months import settles_at
from scoring.api import score_sources
from scoring.schema.rules import Rules
from scoring.watch.month_so_far import watch_tables
from tests.support.environment import shared_data


def replay(folder, timezone="Europe/Brussels"):
    """Each agent's months, with the verdict and the day of any warning."""
    frames = {name: pd.read_csv(folder / f"{name}.csv.gz") for name in ("forecast_bands", "realised_demand")}
    tables = score_sources(frames, timezone, Rules())
    cards, days = tables["scorecards"], tables["days"]
    looks = [
        watch_tables(
            {"scorecards": cards[cards["month"] == month], "days": days[days["month"] <= month]},
            pd.Period(month).end_time.date(),
            Rules(),
        )["watch"]
        for month in cards["month"].unique()
    ]
    months = pd.concat(looks).merge(cards[["month", "agent", "verdict"]])
    # The warning about a day is sent the morning after it.
    sent = pd.to_datetime(months["warned_on"]) + pd.Timedelta(days=1)
    monthly = pd.to_datetime([settles_at(Settings(), month).date() for month in months["month"]])
    months["days_ahead"] = (monthly - sent).dt.days.astype("Int64")
    return months[["agent", "month", "coverage_pct", "verdict", "warned_on", "days_ahead"]]


if __name__ == "__main__":
    print(replay(shared_data("grid-load")).sort_values(["agent", "month"]).to_string(index=False))
