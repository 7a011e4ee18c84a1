import subprocess
import sys
from pathlib import Path

import pytest

from tests.pages.months import MONTH, MONTH_BEFORE, bands, probabilities, stored

pytestmark = pytest.mark.slow


def test_the_report_from_the_store_is_the_one_from_files(bandwatch):
    parts = [bands("a", above=200, month=MONTH_BEFORE), bands("a", above=90), probabilities("p", 0.95)]
    stored(*parts)
    files = [f"part-{number}.csv" for number in range(len(parts))]
    for part, file in zip(parts, files, strict=True):
        part.to_csv(file, index=False)
    bandwatch("score", *files, "--report", "scored.html")
    assert "2026-03" in bandwatch("report", "--out", "out/latest.html").stderr
    assert Path("out/latest.html").read_bytes() == Path("scored.html").read_bytes()

    bandwatch("report", "--month", MONTH_BEFORE, "--out", "before.html")
    assert "covered 66% of 600 periods" in Path("before.html").read_text(encoding="utf-8")


def test_without_results_nothing_is_written(bandwatch):
    assert "Run `bandwatch run` first" in bandwatch("report", "--out", "report.html", status=1).stderr
    assert not list(Path().iterdir())


def test_a_month_is_reported_as_it_was_scored_and_a_mistake_leaves_the_report(bandwatch):
    stored(bands("a", above=90), months=[MONTH], tolerance_pct=2)
    Path("bandwatch.toml").write_text("[scoring]\ntolerance_pct = 9\n")
    bandwatch("report", "--out", "report.html")
    assert "more than 2 points less" in Path("report.html").read_text(encoding="utf-8")

    Path("report.html").write_text("earlier")
    for options, settings, status, message in [
        (["--month", "2025-12"], "", 1, "Run `bandwatch run --month 2025-12` first"),
        (["--month", "March"], "", 2, "YYYY-MM"),
        ([], 'timezone = "Asia/Tokyo"', 2, "scored in the time zone UTC"),
        (["--out", "report.html/inside.html"], "", 1, "Cannot write"),
    ]:
        Path("bandwatch.toml").write_text(settings)
        assert message in bandwatch("report", "--out", "report.html", *options, status=status).stderr
        assert Path("report.html").read_text() == "earlier"


def test_rendering_needs_neither_dagster_nor_sqlalchemy():
    code = "import sys, pipelines.pages.page; print({'dagster', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
