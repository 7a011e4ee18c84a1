"""The manual's SQL queries, on both databases, and on a store that the first release wrote."""

import re
import zipfile

import pandas as pd
import pytest

from scoring.api import score_months
from scoring.schema.labels import Labels
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules
from tests.release.stores import ARCHIVES
from tests.store.test_store import open_store, query
from tests.support.environment import PROJECT


@pytest.mark.slow
def test_the_documented_queries_give_what_they_say(database_url):
    # Each agent misses two days of twenty, but `narrow` covers `disk` on only three.
    rows = pd.DataFrame(
        {"agent": agent, "series": series, "period": f"2026-03-{day:02d}", "high": 0 if day % 10 == 0 else 10}
        | ({"high": 10 if day % 6 == 0 else 2} if (agent, series) == ("narrow", "disk") else {})
        for agent in ("fair", "narrow")
        for series in ("cpu", "disk")
        for day in range(1, 21)
    ).assign(target_pct=90, low=0, actual=5)
    rules, labels = Rules(group_by=["team"]), Labels([SeriesSettings(name="d*", labels={"team": "storage"})])
    store = open_store(database_url)
    tables = score_months({"forecast_bands": rows, "realised_demand": rows}, "UTC", rules, labels)
    store.publish("2026-03", tables, "rows", rules)

    queries = re.findall(r"```sql\n(.*?)```", (PROJECT / "docs/reference/tables.md").read_text(), re.DOTALL)
    coverage, teams, best, series = (query(store, text) for text in queries[:4])
    assert coverage == [
        ("2026-03", "fair", 90, 90, "calibrated"),
        ("2026-03", "narrow", 90, 52, "overconfident"),
    ]
    assert teams == [(None, "storage", "narrow", 90, 15)]
    assert series == [("narrow", "disk", 90, 15, 3)]
    assert [(row.agent, row.completeness_pct) for row in best] == [("fair", 100)]


def test_an_upgrade_fills_the_new_tables_for_months_already_stored(tmp_path):
    with zipfile.ZipFile(ARCHIVES / "1.0.0.zip") as files:
        files.extractall()
    store = open_store(f"sqlite:///{tmp_path}/.bandwatch/results.db", "Europe/Brussels")
    store.migrate()
    narrow = "SELECT month, covered, revision FROM slices WHERE agent = 'narrow' AND dimension = 'series'"
    assert query(store, narrow + " ORDER BY month") == [("2026-01", 9, 2), ("2026-02", 7, 1)]
    assert query(store, "SELECT agent FROM leaderboard WHERE rank = 1") == [("fair ✓",)] * 2
