"""Makes June 2026 for a fleet of agents, in PostgreSQL or as Parquet files."""

from typing import NamedTuple

import duckdb
import psycopg

MONTH = "2026-06"

_DEMAND = """
SELECT 'service-' || s AS series, timestamptz '2026-06-01 00:00:00Z' + h * interval '1 hour' AS period,
       (100 + s % 50) * (1 + 0.3 * sin(h * pi() / 12)) + 10 * (random() + random() + random()) AS actual
FROM generate_series(1, {series}) s(s), generate_series(0, 719, {hours}) h(h) {order}
"""
# Errors are uniform on ±10, so a band of ±10 × target keeps its promise. Every tenth agent is narrower.
_BANDS = """
WITH forecasts AS MATERIALIZED (
    SELECT 'agent-' || a AS agent, series, period, period - i * interval '6 hours' AS issued_at,
           actual + 20 * (random() - 0.5) AS point, CASE WHEN a % 10 = 0 THEN 0.08 ELSE 0.1 END AS reach
    FROM generate_series({first}, {last}) a(a), realised_demand, generate_series(1, {issues}) i(i)
)
SELECT agent, series, period, target_pct, point - reach * target_pct AS low,
       point + reach * target_pct AS high {optional}
FROM forecasts, unnest(ARRAY{levels}::float8[]) levels(target_pct) {order}
"""


class Fleet(NamedTuple):
    agents: int
    series: int
    issues: int = 1
    # Whether the bands have `issued_at` and `point`, which Bandwatch reads and the scripts do not.
    optional_columns: bool = True
    # A daily fleet has one level, and its rows are stored in time order, as a nightly job would add them.
    daily: bool = False

    @property
    def rows(self):
        return self.agents * self.series * self.issues * (30 if self.daily else 720 * 4)

    def _select(self, text, first=1, last=None):
        return text.format(
            **self._asdict(),
            first=first,
            last=last or self.agents,
            hours=24 if self.daily else 1,
            levels=[90] if self.daily else [50, 80, 90, 95],
            order="ORDER BY period" if self.daily else "",
            optional=", issued_at, point" if self.optional_columns else "",
        )

    def fill(self, url):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("DROP TABLE IF EXISTS forecast_bands, realised_demand; SELECT setseed(0.5)")
            for name, text in (("realised_demand", _DEMAND), ("forecast_bands", _BANDS)):
                connection.execute(f"CREATE UNLOGGED TABLE {name} AS {self._select(text)}")
            connection.execute("VACUUM (FREEZE, ANALYZE)")
            connection.execute("CHECKPOINT")

    def write_parquet(self, folder):
        """A file of demand, and one of bands for each agent."""
        (folder / "bands").mkdir()
        with duckdb.connect() as connection:
            connection.execute("SELECT setseed(0.5)")
            connection.execute(f"CREATE TABLE realised_demand AS {self._select(_DEMAND)}")
            connection.execute(f"COPY realised_demand TO '{folder}/demand.parquet'")
            for agent in range(1, self.agents + 1):
                bands = self._select(_BANDS, agent, agent)
                connection.execute(f"COPY ({bands}) TO '{folder}/bands/{agent}.parquet'")


class MixedFleet(Fleet):
    """Beside each hourly agent, one for daily peaks and one for the totals of June's four whole weeks."""

    RULES = ({"name": "max-*", "aggregate": "max"}, {"name": "sum-*", "aggregate": "sum"})

    @property
    def rows(self):
        return self.agents * self.series * (720 + 30 + 4) * 4

    def fill(self, url):
        super().fill(url)
        with psycopg.connect(url, autocommit=True) as connection:
            for how, unit in (("max", "day"), ("sum", "week")):
                periods = f"""(SELECT series, date_trunc('{unit}', period, 'UTC') AS period,
                    {how}(actual) AS actual
                    FROM realised_demand GROUP BY 1, 2 HAVING count(*) IN (24, 168)) AS periods"""
                bands = self._select(_BANDS).replace("realised_demand", periods).replace("agent-", f"{how}-")
                connection.execute(f"INSERT INTO forecast_bands {bands}")
            connection.execute("VACUUM (FREEZE, ANALYZE)")
