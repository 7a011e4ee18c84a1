"""What is read from the warehouse for a month is of that month."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.alerts.deployment import FINE, Deployment, load, write_settings


@pytest.mark.slow
def test_a_series_that_changes_team_on_the_first_has_each_team_in_its_own_month(bandwatch, without_dagster):
    load(bandwatch, {"2026-02": FINE, "2026-03": FINE})
    with closing(sqlite3.connect(".bandwatch/warehouse.db")) as warehouse:
        warehouse.executescript(
            "CREATE TABLE teams (series, team, since, until); INSERT INTO teams VALUES "
            "('web', 'shop', '2020-01-01', '2026-03-01'), ('web', 'search', '2026-03-01', '2100-01-01')"
        )
    Path("labels.sql").write_text("SELECT series, team FROM teams WHERE since < :end AND until > :start")
    write_settings(Deployment(warehouse={"labels_query": "labels.sql"}, scoring={"group_by": ["team"]}))
    bandwatch("run", "--from", "2026-02", "--to", "2026-03")
    cards = json.loads(bandwatch("show", "--all", "--by", "team", "--format", "json").stdout)
    assert [(card["month"], card["group"]) for card in cards] == [("2026-02", "shop"), ("2026-03", "search")]
