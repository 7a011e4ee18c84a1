"""What a step hands on comes back as it was, from files that cannot run code."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots import steps
from pipelines.inputs.snapshots.batches import Plan, finish_month, tally_batches
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import find_snapshot, write_snapshot
from pipelines.inputs.snapshots.steps import load_step, load_tally, save_step, save_tally
from pipelines.settings.model import Settings
from scoring.schema.labels import Labels
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules
from scoring.schema.sources import SOURCES

SERIES = ["007", "NA", "web", "需\n"]
LABELS = Labels(
    [SeriesSettings(name="w*", labels={"team": "front"})],
    pd.DataFrame({"team": ["1", None], "tier": [None, "2026-01-01"]}, index=SERIES[:2], dtype="str"),
    pd.DataFrame({"team": ["old"]}, index=SERIES[3:], dtype="str"),
)


@pytest.fixture
def folder():
    return SnapshotFolder(Settings())


def plan_of(folder, rules):
    days = pd.DataFrame({"period": pd.date_range("2026-03-01", periods=31, tz="UTC")})
    keys = days.merge(pd.DataFrame({"series": SERIES}), how="cross")
    bands = keys.merge(pd.DataFrame({"agent": ["b", "a"], "high": [1.0, np.inf]}), how="cross")
    rows = {
        "forecast_bands": bands.assign(
            target_pct=90.0, low=-1.0, issued_at=bands["period"] - pd.Timedelta("8D")
        ),
        "realised_demand": keys.assign(actual=np.random.default_rng(0).normal(size=len(keys))),
    }
    snapshots = {}
    for name, source in SOURCES.items():
        table = pa.Table.from_pylist(rows.get(name, pd.DataFrame()).to_dict("records"), source.schema)
        write_snapshot(folder, source, "2026-03", "run", [table])
        snapshots[name] = find_snapshot(folder, source, "2026-03", "run")
    return Plan("2026-03", snapshots, "UTC", rules, LABELS)


@pytest.mark.parametrize("rules", [Rules(), Rules(leads=["7d"], group_by=["team"])], ids=["plain", "scopes"])
def test_a_month_passed_through_step_files_gives_the_same_tables(folder, rules, tmp_path):
    plan = plan_of(folder, rules)
    save_step(folder, "batches[0]", plan.batches(1))
    save_step(folder, "plan", plan)
    loaded, batches = load_step(folder, "plan"), load_step(folder, "batches[0]")
    assert (loaded.rules, loaded.fingerprint, batches) == (rules, plan.fingerprint, plan.batches(1))
    assert list(loaded.labels.of(pd.Index(SERIES))["team"].fillna("")) == ["1", "", "front", "old"]

    # Two batches with rows are enough to merge, and the last is empty.
    batches = [batches[0], set().union(*batches[1:]), set()]
    for number, batch in enumerate(batches):
        save_tally(folder, f"tally-{number}", tally_batches(folder, loaded, [batch]))
    tables = finish_month(folder, loaded, (load_tally(folder, f"tally-{n}") for n in range(len(batches))))
    expected = finish_month(folder, plan, (tally_batches(folder, plan, [batch]) for batch in batches))
    assert tables.keys() == expected.keys()
    for name, table in expected.items():
        assert_frame_equal(tables[name], table, check_exact=True, obj=name)
    assert {path.suffix for path in tmp_path.rglob("steps/*")} == {".json", ".parquet"}


def test_a_step_file_of_another_release_asks_for_a_new_run(folder, monkeypatch):
    save_step(folder, "key", "value")
    monkeypatch.setattr(steps, "RELEASE", "99.0.0")
    with pytest.raises(BandwatchError, match=r"another release of Bandwatch.*from the start"):
        load_step(folder, "key")
