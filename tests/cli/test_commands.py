import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipelines.common.months import add_months, last_complete_month
from pipelines.settings.file import load_settings

BANDS = """agent,series,period,target_pct,low,high,actual
tight,cpu,2026-03-01,90,4,6,9
tight,cpu,2026-03-02,90,4,6,5
tight,cpu,2026-03-03,90,6,4,5
loose,cpu,2026-03-02,90,0,99,5
"""


@pytest.fixture
def bands():
    Path("bands.csv").write_text(BANDS)
    return "bands.csv"


@pytest.mark.slow
def test_from_a_file_to_stored_results(bandwatch, bands, without_dagster):
    def show(*arguments):
        return json.loads(bandwatch("show", *arguments, "--format", "json").stdout)

    assert "No month has been scored" in bandwatch("show").stderr
    assert not Path(".bandwatch").exists()
    bandwatch("load", bands)
    first = bandwatch("run", "--month", "2026-03")
    assert re.search(r"tight +90% +2 +50 .* overconfident +weak", first.stdout)
    assert "1 of 4 rows (1 invalid)" in first.stderr
    assert "unchanged" in bandwatch("run", "--month", "2026-03").stderr
    bandwatch("run", "--month", "2026-03", "--tolerance-pct", "45", "--replace")

    assert [(row["agent"], row["verdict"], row["revision"]) for row in show()] == [
        ("loose", "calibrated", 2),
        ("tight", "calibrated", 2),
    ]
    assert show("--month", "2026-03", "--revision", "1", "--agent", "tight")[0]["verdict"] == "overconfident"
    assert [row["current"] for row in show("revisions")] == [False, True]
    for what in ("rows", "metrics", "slices", "leaderboard", "trends", "alerts"):
        assert show(what, "--agent", "tight")[0]["month"] == "2026-03"
        assert "tight" in bandwatch("show", what).stdout
    assert "No agent named 'tihgt'" in bandwatch("show", "--agent", "tihgt").stderr
    assert "Not scored yet: 2026-02" in bandwatch("show", "--month", "2026-02").stderr
    assert "no revision 3" in bandwatch("show", "--month", "2026-03", "--revision", "3", status=2).stderr

    bandwatch("run", "--month", "2026-03", "--notify")
    empty = bandwatch("run", "--month", "2026-04").stderr
    assert "No bands or probabilities were found for 2026-04" in empty
    assert "Alerts: 1 data_quality (recorded)" in empty
    assert ("2026-03", "overconfident", "open") in [
        (a["month"], a["kind"], a["state"]) for a in show("alerts")
    ]
    assert "No bands or probabilities were found for 2026-04" in bandwatch("show").stderr
    assert show() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--month", "2026-13"], "not a month"),
        (["run", "--month", add_months(last_complete_month("UTC"), 2)], "not over yet"),
        (["run", "--from", "2026-03"], "go together"),
        (["run", "--min-lead", "soon"], "not a duration"),
        (["show", "--from", "2026-03", "--to", "2026-01"], "is after"),
        (["show", "--all", "--month", "2026-01"], "either --all"),
        (["show", "--config", "none.toml"], "does not exist"),
        (["score", "bands.csv", "--timezone", "Mars/Base"], "not a time zone"),
        (["score", "bands.csv", "--month", "2026-05"], "no forecasts for 2026-05"),
        (["score", "bands.csv", "--report", "bands.csv"], "would overwrite"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(bandwatch, bands, arguments, message):
    result = bandwatch(*arguments, status=2)
    assert message in result.stderr.splitlines()[-1]
    assert result.stdout == ""


@pytest.mark.slow
def test_score_needs_neither_dagster_nor_a_database_and_help_not_even_pandas(bands):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "pipelines.cli", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return set(re.findall(r"\| +(\w+)", done.stderr))

    assert imported("score", bands, "--report", "out.html") & {"pandas", "dagster", "sqlalchemy"} == {
        "pandas"
    }
    assert imported("--help") & {"click", "numpy", "pydantic", "tabulate"} == {"click"}
    assert sorted(path.name for path in Path().iterdir()) == ["bands.csv", "out.html"]


def test_init_writes_the_defaults_with_a_working_example_of_every_setting(bandwatch, monkeypatch):
    defaults = load_settings()
    bandwatch("init")
    assert load_settings() == defaults
    assert "exists already" in bandwatch("init", status=1).stderr

    template = Path("bandwatch.toml").read_text()
    for variable in re.findall(r"\$\{(\w+)\}", template):
        monkeypatch.setenv(
            variable, "http://127.0.0.1/example" if "URL" in variable or "HOOK" in variable else "k" * 32
        )
    Path("bandwatch.toml").write_text(re.sub(r"(?m)^# ", "", template))
    assert [(c.kind, c.min_severity) for c in load_settings().channels] == [
        ("pagerduty", "critical"),
        ("slack", "warning"),
    ]


def test_the_gate_fails_on_probabilities_of_any_month_shown(bandwatch):
    """The agent is 99% sure of each event. It is right in February, and half the time in January."""
    rows = [
        f"sure,{month}-{day},2026-{month}-{day:02},0.99,{int(month == '02' or day % 2)}"
        for month in ("01", "02")
        for day in range(1, 29)
    ]
    Path("odds.csv").write_text("\n".join(["agent,event,period,probability,outcome", *rows]))
    assert "critical: sure" in bandwatch("score", "odds.csv", "--fail-on", "critical", status=3).stderr
    bandwatch("score", "odds.csv", "--month", "2026-02", "--fail-on", "overconfident")
