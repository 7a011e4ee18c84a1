"""Checking a month on PostgreSQL, which can say by itself whether the rows are the same."""

import psycopg
import pytest

from pipelines.inputs.warehouse.reader import Warehouse
from pipelines.runs.month import score_month
from pipelines.runs.repair import current_fingerprint, diagnose
from tests.alerts.deployment import BAD, LAST, Deployment, _probabilities, frames


@pytest.fixture
def read(monkeypatch):
    """The sources whose rows have left the warehouse."""
    names, read_unconverted = set(), Warehouse.read_unconverted

    def spy(warehouse, source, month):
        names.add(source.name)
        return read_unconverted(warehouse, source, month)

    monkeypatch.setattr(Warehouse, "read_unconverted", spy)
    return names


def test_only_a_source_that_changed_is_read_again(postgres, read):
    url = postgres.new_database()
    site = Deployment(warehouse={"url": url})
    bands, demand = frames(LAST, {"cpu": BAD})
    site.score(LAST, forecast_bands=bands, realised_demand=demand, **_probabilities(LAST, 0.6))
    assert diagnose(site.monitor, LAST).outcome == "leave"
    read.clear()
    assert (diagnose(site.monitor, LAST).outcome, read) == ("leave", set())

    seen = {current_fingerprint(site.monitor, LAST)}
    for statement, sources in [
        (
            f"UPDATE realised_demand SET actual = 10.000000000000002 WHERE period = '{LAST}-02 00:00Z'",
            {"realised_demand"},
        ),
        ("UPDATE forecast_bands SET low = high, high = low", {"forecast_bands"}),
        # The outcomes that count are those of the month's events.
        (
            "DELETE FROM forecast_probabilities WHERE event = 'e1'",
            {"forecast_probabilities", "realised_outcomes"},
        ),
    ]:
        with psycopg.connect(url) as connection:
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET extra_float_digits = 0")
            assert connection.execute(statement).rowcount
        read.clear()
        seen.add(latest := current_fingerprint(site.monitor, LAST))
        assert read == sources
    score_month(site.monitor, LAST, replace=True)
    assert len(seen) == 4 and latest == site.store.revisions()["fingerprint"].iloc[-1]
