"""Small hand-written months for the scoring tests."""

import pandas as pd

from scoring import score_bands
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.counts import rows_table
from scoring.schema.conversion import source_table
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND
from scoring.schema.tables import conform

DEFAULTS = {"agent": "a", "series": "cpu", "period": "2026-03-10", "target_pct": 90, "low": 0, "high": 10}


def day(number):
    return f"2026-03-{number:02d}"


def frame(rows, defaults):
    """Each row is given by how it differs from the defaults."""
    return pd.DataFrame([{**defaults, **row} for row in rows], columns=None if rows else list(defaults))


def score(bands, demand=None, **rules):
    """Without `demand`, the bands carry their own actuals."""
    if demand is not None:
        demand = frame(demand, {"series": "cpu", "period": DEFAULTS["period"], "actual": 5})
    return score_bands(frame(bands, DEFAULTS), demand, **rules)


def paired(bands, demand, timezone="UTC", **rules):
    """Only the scored `actuals` and the `rows` of two frames, at a fraction of the cost of every table."""
    rules = Rules(**rules)
    tables = source_table(BANDS, bands, timezone), source_table(DEMAND, demand, timezone)
    scored, counts = BandsWithActuals(*tables, timezone, rules).at()
    rows = conform("rows", rows_table(BANDS.name, counts, timezone, rules))
    return {"actuals": scored.actual.tolist(), "rows": rows}


def daily(actuals, **band):
    """One band a day from the first of March, with these actuals."""
    return [{"period": day(number), "actual": actual, **band} for number, actual in enumerate(actuals, 1)]


def hourly(actuals, start="2026-03-01", **band):
    periods = pd.date_range(start, periods=len(actuals), freq="h")
    return pd.DataFrame({**DEFAULTS, "period": periods, "actual": actuals, **band})


def reasons(tables):
    return tables["rows"].groupby("reason")["count"].sum().to_dict()


def only(table):
    assert len(table) == 1, table
    return table.iloc[0]


def metrics(tables, agent="a", column="value"):
    return tables["metrics"].query("agent == @agent").set_index("metric")[column]
