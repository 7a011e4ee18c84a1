"""Snapshots can be kept on any fsspec path, and only old ones of Bandwatch's own are pruned."""

import os
import time
import uuid

import fsspec
import pytest

from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import write_snapshot
from pipelines.inputs.snapshots.steps import save_step
from pipelines.runs.month import score_month
from scoring.schema.sources import BANDS
from tests.faults.site import MONTH, OLD

pytestmark = pytest.mark.slow


def age(paths, days):
    for path in paths:
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_a_month_is_scored_through_a_remote_path(site, bandwatch, events_in_memory):
    place = f"memory://{uuid.uuid4().hex}"
    site.configure(execution={"snapshots": place, "batch_rows": 1}).load(OLD)
    bandwatch("run")

    site.assert_holds(OLD, revisions=1)
    assert len(fsspec.filesystem("memory").glob(f"{place}/bandwatch/{MONTH}/*.parquet")) == 4
    assert not (site.settings.state_folder / "snapshots").exists()


def test_no_folder_is_made_in_an_object_store(site, monkeypatch):
    monkeypatch.setattr(fsspec, "url_to_fs", lambda _: (fsspec.filesystem("memory"), uuid.uuid4().hex))
    monkeypatch.setattr(type(fsspec.filesystem("memory")), "makedirs", lambda *_, **__: pytest.fail("made"))
    folder = SnapshotFolder(site.configure(execution={"snapshots": "s3://bucket/bandwatch"}).settings)
    assert write_snapshot(folder, BANDS, MONTH, "run", []).digest.rows == 0


def test_a_run_prunes_its_own_old_files_and_nothing_else(site):
    root = site.configure(execution={"snapshots": "shared"}).load(OLD).folder / "shared/bandwatch"
    folder, run_id = SnapshotFolder(site.settings), str(uuid.uuid4())
    old, recent = (root / write_snapshot(folder, BANDS, "2026-01", run_id, []).name for _ in range(2))
    save_step(folder, f"{run_id}-score_batches[0]-result", "tally")
    draft = root / f"2026-01/{uuid.uuid4().hex}.draft"
    unchecked_day = root / "days/2020-01-forecast_bands-2020-01-07.parquet"
    others = [
        root / f"days/{MONTH}-forecast_bands-{MONTH}-07.parquet",
        root / "2026-01/export.parquet",
        root / "steps/model.json",
        root / "kept/2026-01" / old.name,
        root.parent / "other-deployment/2026-01" / old.name,
    ]
    stale = [old, draft, unchecked_day, *root.glob("steps/*")]
    for path in [draft, unchecked_day, *others]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    age([*stale, *others], days=7.1)
    age([recent], days=6.9)

    score_month(site.monitor, MONTH)
    assert [path.exists() for path in stale] == [False] * 4
    assert all(path.exists() for path in [recent, *others])
