"""What each release stored opens whole, and is carried on from."""

import json
import zipfile
from pathlib import Path

import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.model import Settings
from tests.release.stores import ARCHIVES, configure, shown, write_bands
from tests.support.http import Receiver

RELEASES = sorted(ARCHIVES.glob("*.zip"))
# They are in the SQL table `widening_factors`, where `tests/store/test_migrations.py` finds them.
MOVED = ("widening_factor", "previous_factor", "advised_coverage_pct")


def assert_same_values(rows, released):
    """Each row has the values that a release showed for it. It may have more keys."""
    released = [{key: value for key, value in row.items() if key not in MOVED} for row in released]
    assert [{key: row[key] for key in old} for row, old in zip(rows, released, strict=True)] == released


def test_the_first_release_and_this_one_are_among_them():
    assert {"1.0.0", "1.1.0"} <= {archive.stem for archive in RELEASES}


@pytest.mark.parametrize("archive", RELEASES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_released_store_opens_whole_and_goes_on(archive, bandwatch, without_dagster):
    def show(*arguments):
        return json.loads(bandwatch("show", *arguments, "--agent", "narrow", "--format", "json").stdout)

    with zipfile.ZipFile(archive) as files, Receiver() as receiver:
        files.extractall()
        configure(receiver)
        for what, rows in json.loads(Path("shown.json").read_text()).items():
            assert_same_values(shown(bandwatch, what), rows)
        assert show("--month", "2026-01", "--revision", "1")[0]["covered"] == 12

        # The same rows are still known to be the same, and what was sent is not sent again.
        bandwatch("run", "--month", "2026-02", "--notify")
        revisions = shown(bandwatch, "revisions --month 2026-02")
        assert len({revision["fingerprint"] for revision in revisions}) == 1
        assert receiver.events == []
        # Only the first release lacked tables, which a new revision adds.
        assert len(revisions) == (2 if archive.stem == "1.0.0" else 1)

        bandwatch("load", write_bands("2026-03", 10))
        bandwatch("run", "--month", "2026-03", "--notify")
        # The mute on `seer`, which has stopped, holds.
        assert receiver.events == []
        [going_on] = [alert for alert in show("alerts") if alert["state"] == "open"]
        assert (going_on["key"], going_on["month"]) == ("bandwatch/overconfident/2026-02/narrow/1", "2026-03")
    trend = show("trends")[0]
    assert (trend["streak"], trend["window_coverage_pct"]) == (3, (9 + 7 + 10) * 100 // 60)


@pytest.mark.slow
def test_a_month_with_scopes_that_is_run_again_keeps_its_revision():
    zipfile.ZipFile(ARCHIVES / "1.1.0.zip").extractall()
    monitor = Monitor(Settings(timezone="Europe/Brussels", scoring={"leads": ["1d"], "group_by": ["team"]}))
    assert score_month(monitor, "2025-06") == (1, False)
