import itertools
from datetime import date
from functools import cache

import pandas as pd
import pytest
import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings
from pipelines.store.sql_tables import SQL_TABLES
from pipelines.store.store import ResultsStore
from scoring.api import score_months, score_sources
from scoring.bands.trends import History
from scoring.schema.columns import MONTH_TABLES, columns_of
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import conform
from tests.support.postgres import PASSWORD

RULES = Rules()
ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def month_rows(month, misses):
    """Twenty days for each agent in `misses`, of which that many are missed."""
    return pd.DataFrame(
        {
            "agent": agent,
            "series": agent,
            "period": f"{month}-{day:02d}",
            "actual": 10 + day if day <= count else 5,
        }
        for agent, count in misses.items()
        for day in range(1, 21)
    ).assign(target_pct=90, low=0, high=10)


def scored(*frames, rules=RULES, score=score_sources):
    rows = pd.concat(frames)
    return score({"forecast_bands": rows, "realised_demand": rows}, "UTC", rules)


@cache
def _month_tables(month, misses, rules):
    tables = scored(
        month_rows(month, dict(misses)), rules=Rules.model_validate_json(rules), score=score_months
    )
    return {name: tables[name] for name in MONTH_TABLES}


def month_tables(month, misses, rules=RULES):
    return _month_tables(month, tuple(misses.items()), rules.model_dump_json())


def publish(store, month, misses, rules=RULES, fingerprint=None):
    return store.publish(month, month_tables(month, misses, rules), fingerprint or str(misses), rules)


def open_store(url, timezone="UTC", **settings):
    return ResultsStore(Settings.model_validate({"results": {"url": url, **settings}, "timezone": timezone}))


def query(store, sql):
    with store.database.transaction() as connection:
        result = connection.execute(sa.text(sql))
        return result.all() if result.returns_rows else None


@pytest.fixture
def store(database_url):
    return open_store(database_url)


def test_what_is_published_comes_back_whole_and_as_sql_rows(store):
    misses = {"Robert'); DROP TABLE scorecards;--": 9, "代理": 2}
    assert publish(store, "2026-03", misses) == (1, True)
    for name, frame in scored(month_rows("2026-03", misses)).items():
        pd.testing.assert_frame_equal(store.read(name).drop(columns="revision"), frame, obj=name)
    assert query(store, "SELECT covered, verdict, revision FROM scorecards ORDER BY covered") == [
        (11, "overconfident", 1),
        (18, "calibrated", 1),
    ]
    assert query(
        store, "SELECT count(*) FROM metrics WHERE value IS NULL AND metric = 'coverage_consistency'"
    ) == [(2,)]


def test_the_migrations_make_the_columns_that_scoring_has(store):
    store.migrate()
    with store.database.reading() as connection:
        for name in SQL_TABLES:
            made = {column["name"] for column in sa.inspect(connection).get_columns(name)}
            assert made >= {*columns_of(name), "revision"} - {"lead", "label", "group"}


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_only_a_change_adds_a_revision_and_the_earlier_one_is_kept(store):
    publish(store, "2026-03", {"a": 9, "gone": 1})
    assert publish(store, "2026-03", {"a": 9, "gone": 1}) == (1, False)
    assert publish(store, "2026-03", {"a": 2}) == (2, True)
    assert publish(store, "2026-03", {"a": 2}, Rules(tolerance_pct=1)) == (3, True)
    # As after a release that corrects a result.
    assert publish(store, "2026-03", {"a": 3}, Rules(tolerance_pct=1), str({"a": 2})) == (4, True)

    assert query(store, "SELECT agent, covered, revision FROM scorecards") == [("a", 17, 4)]
    assert store.read("scorecards", revision=1)["covered"].tolist() == [11, 19]
    revisions = store.revisions()
    assert revisions["current"].tolist() == [False, False, False, True]
    assert '"tolerance_pct":1.0' in revisions["settings"][2]
    assert revisions[["scored_at", "fingerprint", "code_version"]].notna().all(axis=None)


@ON_SQLITE
def test_what_an_earlier_release_did_not_store_comes_in_a_new_revision(store):
    tables = month_tables("2026-03", {"a": 9})
    earlier = {name: tables[name] for name in MONTH_TABLES if name != "traces"}
    store.publish("2026-03", earlier, "rows", RULES)
    with store.database.transaction() as connection:
        connection.execute(
            sa.text("UPDATE revision_tables SET parquet = :content WHERE name = 'rows'"),
            {"content": tables["rows"].drop(columns="count").assign(note="old").to_parquet()},
        )
    query(store, "UPDATE revisions SET settings = '{}'")
    assert (len(store.read("traces")), store.read("rows")["count"].isna().all()) == (0, True)

    assert publish(store, "2026-03", {"a": 9}, fingerprint="rows") == (2, True)
    assert (len(store.read("traces")), store.read("rows")["count"].tolist()) == (20, [20])
    assert store.read("traces", revision=1).empty and store.read("rows", revision=1)["note"].tolist() == [
        "old"
    ]


@ON_SQLITE
def test_an_exclusion_in_dates_is_the_same_after_a_trip_through_json(store):
    rules = Rules(exclusions=[{"start": date(2026, 3, 1), "end": date(2026, 3, 2), "reason": "outage"}])
    tables = month_tables("2026-03", {"a": 9})
    store.publish("2026-03", tables, "rows", rules)
    for same in (rules, Rules.model_validate_json(rules.model_dump_json())):
        assert store.holds("2026-03", tables, "rows", same)


def test_each_scope_reads_its_own_rows(store):
    tables = month_tables("2026-03", {"a": 9, "b": 2})
    far, team = Scope("28d"), Scope("28d", "team", "storage")
    cards = tables["scorecards"].assign(lead="28d", label=[None, "team"], group=[None, "storage"])
    scoped = {
        "scopes": conform("scopes", cards),
        "scorecards": conform("scorecards", pd.concat([tables["scorecards"], cards])),
    }
    store.publish("2026-03", tables | scoped, "rows", RULES)
    assert store.scopes("2026-03") == [MAIN, far, team]
    covered = [list(store.read("scorecards", scope=one)["covered"]) for one in (MAIN, far, team, Scope("1d"))]
    assert covered == [[11, 18], [11], [18], []]
    assert list(store.read("scorecards", scope=None)["covered"]) == [11, 18, 11, 18]
    narrowed = store.read("scorecards", scope=None, columns=["covered"], where={"agent": ["b", "other"]})
    assert narrowed.to_dict("list") == {"month": ["2026-03"] * 2, "covered": [18, 18], "revision": [1, 1]}
    assert query(store, "SELECT sum(covered) FROM scorecards") == [(29,)]
    assert query(store, """SELECT covered FROM scoped_scorecards WHERE "group" = 'storage'""") == [(18,)]


@pytest.mark.slow
def test_a_failure_while_publishing_leaves_the_old_month(store):
    publish(store, "2026-03", {"a": 9})
    query(store, "ALTER TABLE trends DROP COLUMN streak")
    with pytest.raises(BandwatchError, match="streak"):
        publish(store, "2026-03", {"a": 2})
    assert query(store, "SELECT covered, revision FROM scorecards") == [(11, 1)]
    assert len(store.revisions()) == 1


@pytest.mark.slow
def test_the_order_of_scoring_does_not_change_the_trends(tmp_path):
    months = {"2026-01": {"a": 6, "b": 1}, "2026-02": {"a": 4}, "2026-03": {"a": 5, "b": 7}}
    expected = scored(*itertools.starmap(month_rows, months.items()))["trends"]
    assert expected["streak"].tolist() == [1, 1, 2, 3, 1]
    store = open_store(f"sqlite:///{tmp_path}/results.db")
    publish(store, "2026-01", {"a": 0, "c": 3})
    for month in reversed(months):
        publish(store, month, months[month])
    pd.testing.assert_frame_equal(store.read("trends").drop(columns="revision"), expected)
    assert query(store, "SELECT max(streak) FROM trends") == [(3,)]


@pytest.mark.slow
def test_a_month_scored_again_reaches_later_trends_only_as_far_as_it_must(tmp_path, monkeypatch):
    """Twenty days a month, so a window takes five months. The streak runs on beyond that."""
    months = {f"2026-0{number}": {"a": 6} for number in range(1, 8)}
    store = open_store(f"sqlite:///{tmp_path}/results.db")
    before = scored(*itertools.starmap(month_rows, months.items()))
    after = scored(*itertools.starmap(month_rows, (months | {"2026-01": {"a": 2}}).items()))
    store.migrate()
    for month in months:
        own = {name: before[name][before[name]["month"] == month] for name in (*MONTH_TABLES, "trends")}
        store.add(month, own, "rows", RULES, "UTC")
    made, trends = [], History.trends
    monkeypatch.setattr(History, "trends", lambda self, some: made.extend(some) or trends(self, some))
    publish(store, "2026-01", {"a": 2})
    assert made == list(months)[:5]
    pd.testing.assert_frame_equal(store.read("trends").drop(columns="revision"), after["trends"])
    assert query(store, "SELECT streak FROM trends WHERE month = '2026-07'") == [(6,)]


def test_a_store_from_a_newer_release_is_refused(store, database_url):
    store.migrate()
    query(store, "UPDATE bandwatch_results_version SET version_num = '9999'")
    for use in (ResultsStore.months, ResultsStore.migrate, ResultsStore.describe):
        with pytest.raises(BandwatchError, match=r"newer release.*Upgrade Bandwatch"):
            use(open_store(database_url))


@ON_SQLITE
def test_a_changed_time_zone_is_refused_with_the_way_to_migrate(store, database_url):
    publish(store, "2026-03", {"a": 9})
    with pytest.raises(UsageError, match=r"time zone UTC.*Asia/Tokyo.*bandwatch run --from"):
        publish(open_store(database_url, "Asia/Tokyo"), "2026-03", {"a": 2})
    assert store.current_revisions() == {"2026-03": 1}


def test_someone_elses_table_is_left_alone(store):
    query(store, "CREATE TABLE metrics (theirs integer)")
    with pytest.raises(BandwatchError, match=r"already exists.*database of its own"):
        store.migrate()
    with store.database.reading() as connection:
        assert sa.inspect(connection).get_table_names() == ["metrics"]


def test_a_schema_keeps_the_tables_apart(postgres):
    url = postgres.new_database()
    query(open_store(url), "CREATE TABLE scorecards (theirs integer); CREATE TABLE alembic_version (v text)")
    publish(open_store(url, schema='Band "watch"'), "2026-03", {"a": 9})
    assert query(open_store(url), 'SELECT covered FROM "Band ""watch""".scorecards') == [(11,)]
    assert open_store(url).months() == []


@pytest.mark.parametrize("settings", [{}, {"schema": "kept"}, {"schema": "new"}], ids=str)
def test_a_login_that_may_not_write_is_told_so_before_any_run(postgres, settings):
    url = postgres.new_database()
    owner, reader = open_store(url, schema="kept"), f"reader_{url.rpartition('/')[2]}"
    owner.migrate()
    query(
        owner, f"CREATE ROLE {reader} LOGIN PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    )
    assert open_store(url, **settings).describe()
    with pytest.raises(BandwatchError, match="may not write"):
        open_store(url.replace("//bandwatch:", f"//{reader}:"), **settings).describe()


def test_a_login_that_may_only_read_can_write_the_report(postgres, bandwatch, monkeypatch, tmp_path):
    url = postgres.new_database()
    publish(open_store(url), "2026-03", {"a": 9})
    monkeypatch.setenv("BANDWATCH_RESULTS__URL", url)
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
    bandwatch("report", "--out", "march.html")
    assert "covered 55%" in (tmp_path / "march.html").read_text()


def test_reading_creates_nothing(tmp_path):
    store = open_store(f"sqlite:///{tmp_path}/new/results.db")
    assert (store.months(), len(store.read("slices")), len(store.revisions())) == ([], 0, 0)
    assert "empty" in store.describe()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "duckdb:///x.db"}, "PostgreSQL or a SQLite file"),
        ({"url": "sqlite:///x", "schema": "s"}, "needs Post"),
    ],
)
def test_a_store_that_cannot_work_is_a_wrong_setting(settings, message):
    with pytest.raises(UsageError, match=message):
        open_store(**settings).migrate()


def test_counting_reads_does_not_wait_for_a_publish_to_sqlite_and_loses_no_count():
    publishing, counting = Monitor(Settings()), Monitor(Settings())
    with publishing.store.publishing(), counting.counting_reads("run", "2026-03"):
        counting.reads.update(rows=5)
    with counting.counting_reads("run", "2026-03"):
        counting.reads.update(rows=2)
    assert counting.store.total_reads()["run"]["rows"] == 7
