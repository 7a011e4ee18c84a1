"""What each release stored opens whole, and is carried on from."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.model import Settings
from tests.release.stores import ARCHIVES, THIS_RELEASE, configure, shown, write_bands
from tests.support.http import Receiver
from tests.support.reports import skip_reports

RELEASES = sorted(ARCHIVES.glob("*.zip"))
# They are in the SQL table `widening_factors`, where `tests/store/test_migrations.py` finds them.
MOVED = ("widening_factor", "previous_factor", "advised_coverage_pct")


def assert_same_values(rows, released):
    """Each row has the values that a release showed for it. It may have more keys."""
    # Alerts are listed by urgency, which releases judge differently.
    rows, released = (sorted(each, key=lambda row: row.get("key", "")) for each in (rows, released))
    for row, old in zip(rows, released, strict=True):
        assert {
            key: (value, row[key]) for key, value in old.items() if key not in MOVED and row[key] != value
        } == {}


def test_the_first_release_and_this_one_are_among_them():
    assert {"1.0.0", "1.1.0", THIS_RELEASE} <= {archive.stem for archive in RELEASES}


@pytest.mark.parametrize("archive", RELEASES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_released_store_opens_whole_and_goes_on(archive, bandwatch, without_dagster, monkeypatch):
    skip_reports(monkeypatch)

    def show(*arguments):
        return json.loads(bandwatch("show", *arguments, "--agent", "narrow", "--format", "json").stdout)

    with zipfile.ZipFile(archive) as files, Receiver() as receiver:
        files.extractall()
        configure(receiver)
        for what, rows in json.loads(Path("shown.json").read_text()).items():
            if what.startswith("watch") and archive.stem == "1.1.0":
                # Since 1.2, the watch does not say "no warning" of an agent with an open alert.
                rows = [row | {"status": "alert_open"} if row["agent"] == "narrow" else row for row in rows]
            assert_same_values(shown(bandwatch, what), rows)
        assert show("--month", "2026-01", "--revision", "1")[0]["covered"] == 12
        if archive.stem == THIS_RELEASE:
            # Going on from its own store is what the rest of the suite tests.
            return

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
def test_a_month_with_scopes_that_is_run_again_keeps_its_figures_and_gains_charts():
    zipfile.ZipFile(ARCHIVES / "1.1.0.zip").extractall()
    monitor = Monitor(Settings(timezone="Europe/Brussels", scoring={"leads": ["1d"], "group_by": ["team"]}))
    assert score_month(monitor, "2025-06") == (2, True)
    assert monitor.store.revisions(["2025-06"])["fingerprint"].nunique() == 1
    for name in ("scorecards", "rows", "metrics", "slices", "leaderboard", "costs", "gaps", "traces"):
        old, new = (monitor.store.read(name, ["2025-06"], revision=number, scope=None) for number in (1, 2))
        if name == "traces":
            assert len(new) > len(old)
        else:
            figures = old.columns.drop("revision", errors="ignore")
            pd.testing.assert_frame_equal(new[figures], old[figures], check_categorical=False)
