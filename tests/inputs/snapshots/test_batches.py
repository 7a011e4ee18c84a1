import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.batches import Plan, finish_month, tally_batches
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import find_snapshot, write_snapshot
from pipelines.settings.model import Settings
from pipelines.store.store import ResultsStore
from scoring import score_bands
from scoring.api import score_months
from scoring.schema.conversion import source_table
from scoring.schema.labels import Labels
from scoring.schema.rules import Rules
from scoring.schema.scope import without_scope
from scoring.schema.sources import BANDS, DEMAND, MOST_VALUES, SOURCES

MONTH = "2026-03"


@pytest.fixture
def folder():
    return SnapshotFolder(Settings())


@pytest.fixture
def frames():
    keys = [["a", "b"], [f"s{n}" for n in range(30)], pd.date_range("2026-03-01", periods=20), [50, 90]]
    bands = pd.MultiIndex.from_product(keys, names=["agent", "series", "period", "target_pct"]).to_frame(
        index=False
    )
    random = np.random.default_rng(5)
    bands = bands.assign(low=-random.random(len(bands)), high=2 * random.random(len(bands)))
    demand = bands[["series", "period"]].drop_duplicates()
    bands.loc[7, "series"] = None
    return {"forecast_bands": bands, "realised_demand": demand.assign(actual=random.normal(size=len(demand)))}


def plan_of(folder, frames, run="run", chunk_rows=700):
    for name, source in SOURCES.items():
        rows = source_table(source, frames.get(name), "UTC")
        chunks = [rows.slice(start, chunk_rows) for start in range(0, len(rows), chunk_rows)]
        write_snapshot(folder, source, MONTH, run, chunks)
    return Plan(
        MONTH, {name: find_snapshot(folder, SOURCES[name], MONTH, run) for name in SOURCES}, "UTC", Rules()
    )


def test_small_batches_give_the_frame_apis_results(folder, frames, monkeypatch):
    monkeypatch.setattr("pipelines.inputs.snapshots.batches._ROWS_TO_SCORE_ALONE", 700)
    plan = plan_of(folder, frames)
    batches = plan.batches(800)
    sizes = [len(plan.snapshots[BANDS.name].read(folder, batch)) for batch in batches]
    assert sum(sizes) == 2400
    assert len(batches) > 3 and max(sizes) <= 800

    tables = finish_month(folder, plan, [tally_batches(folder, plan, batches[step::2]) for step in (0, 1)])
    for name, expected in score_bands(*frames.values()).items():
        if name != "trends":
            pd.testing.assert_frame_equal(without_scope(tables[name]), expected, rtol=1e-9, obj=name)


def test_packed_tables_are_stored_in_parts_as_the_frame_api_gives_them(folder, frames, monkeypatch):
    monkeypatch.setattr("pipelines.store.parquet._ROWS_PER_GROUP", 7)
    rules = Rules(leads=["1h"], group_by=["team"])
    labels = Labels((), pd.DataFrame({"team": "red"}, frames[BANDS.name]["series"].dropna().unique()[:3]))
    plan = replace(plan_of(folder, frames), rules=rules, labels=labels)
    tables = finish_month(folder, plan, [tally_batches(folder, plan, plan.batches(800))])
    store = ResultsStore(Settings())
    assert [store.publish(MONTH, tables, "rows", rules) for _ in range(2)] == [(1, True), (1, False)]
    expected = score_months(frames, "UTC", rules, labels)
    assert len(expected["hits"]) > 7
    pd.testing.assert_frame_equal(store.read("hits", scope=None).drop(columns="revision"), expected["hits"])


def test_the_fingerprint_follows_the_rows_and_not_their_order(folder, frames):
    bands = frames[BANDS.name]

    def fingerprint(changed, **options):
        return plan_of(folder, {**frames, BANDS.name: changed}, **options).fingerprint

    original = fingerprint(bands)
    assert fingerprint(bands.sample(frac=1, random_state=0), chunk_rows=99) == original
    changes = [
        pd.concat([bands, bands[:1]]),
        bands.assign(high=np.where(bands.index == 3, np.nextafter(bands["high"], 9), bands["high"])),
        bands.assign(low=bands["high"], high=bands["low"]),
        bands.assign(low=bands["low"].to_numpy()[::-1]),
        bands.assign(agent=bands["agent"].map({"a": "b", "b": "a"})),
    ]
    assert len({original, *map(fingerprint, changes)}) == 6


def test_a_run_reads_its_own_snapshot_and_no_other(folder, frames):
    plan_of(folder, frames, run="first")
    plan_of(folder, {BANDS.name: frames[BANDS.name][:5]}, run="second")
    assert find_snapshot(folder, BANDS, MONTH, "first").digest.rows == 2400
    assert find_snapshot(folder, BANDS, MONTH, "third") is None


def test_a_row_group_holds_only_its_own_names(folder, monkeypatch):
    monkeypatch.setattr("pipelines.inputs.snapshots.snapshot._ROWS_PER_WRITE", 4000)
    names = [uuid.UUID(int=number * 7**40 % 2**128).hex for number in range(2000)]
    rows = pd.MultiIndex.from_product([pd.date_range(MONTH, periods=6), names], names=["period", "series"])
    plan = plan_of(folder, {DEMAND.name: rows.to_frame(index=False).assign(actual=1.0)})
    snapshot = plan.snapshots[DEMAND.name]
    footer = snapshot.footer(folder)
    assert footer.num_row_groups <= 256
    assert sum(footer.row_group(group).column(0).total_compressed_size for group in range(250)) < 200_000
    assert sorted(snapshot.read(folder)["series"].to_pylist()) == sorted(6 * names)


@pytest.mark.parametrize(("column", "most"), [("agent", 2), ("series", 30), ("target_pct", 2)])
def test_past_a_limit_the_rest_of_the_month_is_not_read(folder, frames, monkeypatch, column, most):
    monkeypatch.setattr("pipelines.inputs.snapshots.snapshot._ROWS_PER_WRITE", 1)
    monkeypatch.setitem(MOST_VALUES, column, most)
    bands = frames[BANDS.name]
    # A fraction is an invalid row, and no level.
    plan_of(folder, {BANDS.name: pd.concat([bands, bands[:1].assign(target_pct=0.9)])}, chunk_rows=2000)
    one_more = bands[:1].assign(**{column: 75 if column == "target_pct" else "other"})
    chunks = iter([source_table(BANDS, rows, "UTC") for rows in (bands, *[one_more] * 5)])
    with pytest.raises(BandwatchError, match=f"over {most} different values of {column}"):
        write_snapshot(folder, BANDS, MONTH, "refused", chunks)
    assert next(chunks) and find_snapshot(folder, BANDS, MONTH, "refused") is None
    with pytest.raises(ValueError, match=f"values of {column}"):
        score_bands(pd.concat([bands, one_more]), frames[DEMAND.name])


def test_a_series_of_another_batch_is_not_taken_for_one_without_bands(folder):
    # With many rows, the demand of a batch keeps the names of all series. With few, the bands do not.
    hours = pd.date_range(MONTH, periods=700, freq="h")
    rows = pd.MultiIndex.from_product([["web", "db"], hours], names=["series", "period"]).to_frame(
        index=False
    )
    bands = rows[rows["period"] == hours[0]].assign(agent="a", target_pct=90, low=0, high=2)
    plan = plan_of(folder, {BANDS.name: bands, DEMAND.name: rows.assign(actual=1.0)})
    assert len(plan.batches(1)) == 2
    assert tally_batches(folder, plan, plan.batches(1))["unforecast"].empty
