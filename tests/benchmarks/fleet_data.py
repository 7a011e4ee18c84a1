"""Fills PostgreSQL with June 2026 for a fleet of agents: 720 hours at four levels."""

from typing import NamedTuple

import psycopg

MONTH = "2026-06"

_DEMAND = """
CREATE UNLOGGED TABLE realised_demand AS
SELECT 'service-' || s AS series, timestamptz '2026-06-01Z' + h * interval '1h' AS period,
       (100 + s %% 50) * (1 + 0.3 * sin(h * pi() / 12)) + 10 * (random() + random() + random()) AS actual
FROM generate_series(1, %(series)s::int) s, generate_series(0, 719) h
"""
# Errors are uniform on ±10, so a band of ±10 × target keeps its promise. Every tenth agent is narrower.
_BANDS = """
CREATE UNLOGGED TABLE forecast_bands AS
WITH forecasts AS MATERIALIZED (
    SELECT 'agent-' || a AS agent, series, period, period - i * interval '6h' AS issued_at,
           actual + 20 * (random() - 0.5) AS point, CASE WHEN a %% 10 = 0 THEN 0.08 ELSE 0.1 END AS reach
    FROM generate_series(1, %(agents)s::int) a, realised_demand, generate_series(1, %(issues)s::int) i
)
SELECT agent, series, period, target_pct, point - reach * target_pct AS low,
       point + reach * target_pct AS high {optional}
FROM forecasts, unnest(ARRAY[50, 80, 90, 95]::float8[]) target_pct
"""


class Fleet(NamedTuple):
    agents: int
    series: int
    issues: int = 1
    # Whether the bands have `issued_at` and `point`, which Bandwatch reads and the scripts do not.
    optional_columns: bool = True

    @property
    def rows(self):
        return self.agents * self.series * self.issues * 720 * 4

    def fill(self, url):
        bands = _BANDS.format(optional=", issued_at, point" if self.optional_columns else "")
        with psycopg.connect(url, autocommit=True, cursor_factory=psycopg.ClientCursor) as connection:
            connection.execute("DROP TABLE IF EXISTS forecast_bands, realised_demand; SELECT setseed(0.5)")
            for statement in (_DEMAND, bands):
                connection.execute(statement, self._asdict())
            connection.execute("VACUUM (FREEZE, ANALYZE)")
            connection.execute("CHECKPOINT")
