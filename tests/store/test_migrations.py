"""A store that a release wrote is migrated whole, on SQLite and on PostgreSQL."""

import io
import zipfile

import pandas as pd
import pytest
import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, DamagedMonthError
from pipelines.store.migrations import VERSION_TABLE, copy_store, run_migrations, stored_version
from pipelines.store.sql_tables import SQL_NAMES
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.scope import Scope, in_other_scopes
from tests.release.stores import ARCHIVES
from tests.store.test_store import open_store
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.slow
SCOPED_MONTH = "2025-06"


def released_store(url, release="1.1.0"):
    """A store with the rows of that release's fixture, not yet migrated."""
    zipfile.ZipFile(ARCHIVES / f"{release}.zip").extractall("released")
    store = open_store(url, "Europe/Brussels")
    fixture = sa.create_engine("sqlite:///released/.bandwatch/results.db", poolclass=sa.NullPool)
    with fixture.connect() as source, store.database.transaction() as target:
        run_migrations(store.database, source.scalar(sa.text(f"SELECT * FROM {VERSION_TABLE}")))
        (stored := sa.MetaData()).reflect(source)
        for table in stored.sorted_tables:
            if table.name != VERSION_TABLE and (rows := source.execute(table.select()).mappings().all()):
                target.execute(table.insert(), list(map(dict, rows)))
    return store


def query(store, sql):
    with store.database.reading() as connection:
        return list(map(tuple, connection.execute(sa.text(sql))))


@pytest.mark.parametrize(
    ("database_url", "release"), [("sqlite", "1.0.0"), ("postgresql", "1.1.0")], indirect=["database_url"]
)
def test_every_stored_figure_is_still_read(database_url, release):
    store = released_store(database_url, release)
    before = query(store, "SELECT month, revision, name, parquet FROM revision_tables")
    factors = query(store, "SELECT month, revision, agent, widening_factor FROM trends")
    cards = query(store, "SELECT month, agent, covered FROM scorecards ORDER BY 1, 2")
    for month, revision, name, content in before:
        if (result := name.removeprefix("scoped_")) in MONTH_TABLES:
            stored = pd.read_parquet(io.BytesIO(content))
            rows = store.read(result, [month], revision=revision, **{} if name == result else {"scope": None})
            rows = rows if name == result else in_other_scopes(rows)
            pd.testing.assert_frame_equal(rows[stored.columns], stored.astype(rows.dtypes[stored.columns]))
    assert not query(store, "SELECT name FROM revision_tables WHERE name LIKE 'scoped%'")
    assert query(store, "SELECT month, agent, covered FROM scorecards ORDER BY 1, 2") == cards
    kept = query(store, "SELECT month, revision, agent, widening_factor FROM widening_factors")
    assert len(factors) >= 4 and set(factors) < set(kept)


def test_a_month_whose_other_scopes_were_damaged_is_still_seen_to_be():
    store = released_store("sqlite:///results.db")
    with store.database.transaction() as connection:
        connection.execute(sa.text("UPDATE revision_tables SET parquet = x'00' WHERE name = 'scoped_slices'"))
    with pytest.raises(DamagedMonthError):
        store.read("slices", [SCOPED_MONTH], scope=Scope("1d"))
    assert store.is_damaged(SCOPED_MONTH) and not store.is_damaged("2026-02")


def test_a_login_that_may_only_read_is_told_to_migrate_and_can_still_try_a_copy(postgres, monkeypatch):
    url = postgres.new_database()
    released_store(url)
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
    reader, copy = (open_store(each, "Europe/Brussels") for each in (url, "sqlite:///c"))
    with pytest.raises(BandwatchError, match="earlier release, and this login may not migrate it"):
        reader.months()
    copy_store(reader.database, copy.database)
    assert list(copy.read("scorecards", [SCOPED_MONTH], scope=Scope("1d"))["covered"]) == [24]
    assert stored_version(reader.database) == "0003"


def test_a_dashboards_login_keeps_its_grants_and_its_rows(postgres):
    url = postgres.new_database()
    store, login = released_store(url), f"reader_{url.rpartition('/')[2]}"
    with store.database.transaction() as connection:
        connection.execute(sa.text(f"CREATE ROLE {login} LOGIN PASSWORD '{PASSWORD}'"))
        connection.execute(sa.text(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {login}"))
    reader = open_store(url.replace("//bandwatch:", f"//{login}:"), "Europe/Brussels")
    names = ["alerts", "revisions", *(name for names in SQL_NAMES.values() for name in names)]

    before = {name: query(reader, f"SELECT * FROM {name}") for name in names}
    store.migrate()
    for name, rows in before.items():
        # New columns come after the old ones.
        now = [row[: len(rows[0])] for row in query(reader, f"SELECT * FROM {name}")]
        assert sorted(map(repr, now)) == sorted(map(repr, rows)), name
    assert before["scorecards"] and before["scoped_scorecards"]
    assert query(reader, "SELECT * FROM widening_factors")
    # A dry run copies every table.
    copy = open_store("sqlite:///copy.db", "Europe/Brussels")
    copy_store(reader.database, copy.database)
    assert copy.months() == reader.months() == [SCOPED_MONTH, "2026-01", "2026-02"]
