"""What a user might write instead of Bandwatch: two scores, nothing validated or stored.

Run as `python rival_scripts.py URL`. It reads only the columns that it needs.
"""

import sys

MONTH = "period >= '2026-06-01Z' AND period < '2026-07-01Z'"
BANDS = f"SELECT agent, series, period, target_pct, low, high FROM forecast_bands WHERE {MONTH}"
DEMAND = f"SELECT series, period, actual FROM realised_demand WHERE {MONTH}"


def print_scores(rows, level):
    from utilsforecast.losses import coverage, winkler_score

    for score in (coverage, winkler_score):
        print(score(rows, ["m"], level, id_col="agent", target_col="actual").head(1))


def tuned(url):
    import polars as pl
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url) as connection:
        bands, demand = (pl.read_database(query, connection) for query in (BANDS, DEMAND))
    rows = bands.join(demand, on=["series", "period"])
    for level in map(int, rows["target_pct"].unique()):
        named = {"low": f"m-lo-{level}", "high": f"m-hi-{level}"}
        print_scores(rows.filter(pl.col("target_pct") == level).rename(named), level)


if __name__ == "__main__":
    tuned(sys.argv[1])
