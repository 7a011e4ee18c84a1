import json
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pipelines.common.alert import Alert
from pipelines.common.errors import BandwatchError
from pipelines.pages import metrics
from tests.alerts.deployment import BAD, FINE, Deployment, webhook
from tests.support.environment import PROJECT, require_program
from tests.support.http import Answer, Receiver
from tests.support.pages import served

pytestmark = pytest.mark.slow

RULES = PROJECT / "docs/deployment/bandwatch-rules.yml"
NAME = 'a "b" \\ ✓'


def promtool(*arguments, text=None):
    done = subprocess.run(
        [require_program("promtool"), *arguments], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text):
    """By name without the prefix, followed by the labels' values in the order of their names."""
    return {
        (sample.name.removeprefix("bandwatch_"), *dict(sorted(sample.labels.items())).values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_the_latest_month_and_the_alerts_are_exposed():
    started = time.time()
    with Receiver() as hook:
        hook.default = Answer(400)
        site = Deployment(channels=[webhook(hook)])
        with pytest.raises(BandwatchError):
            site.run("2026-03", {NAME: BAD, "good": FINE, "void": None}, notify=True)
    site.run("2026-01", {"good": BAD})
    with served(site.settings) as client:
        exposed = client.get("metrics").text
    promtool("check", "metrics", text=exposed)
    found = samples(exposed)
    assert {key: value for key, value in found.items() if key[0].endswith(("ratio", "verdict"))} == {
        ("coverage_ratio", NAME, "90%"): 0.4,
        ("coverage_ratio", "good", "90%"): 0.9,
        ("promise_ratio", NAME, "90%"): 0.9,
        ("promise_ratio", "good", "90%"): 0.9,
        ("verdict", NAME, "90%", "overconfident"): 1,
        ("verdict", "good", "90%", "calibrated"): 1,
        ("verdict", "void", "90%", "insufficient_data"): 1,
    }
    assert found["open_alerts", "overconfident", "critical"] == 1
    assert found["open_alerts", "run_failed", "critical"] == 0
    assert found["undelivered_events", "hook"] >= 1
    assert started <= found["last_good_run_timestamp_seconds",] <= time.time()
    # April is next, whatever was backfilled since.
    assert found["next_month_due_timestamp_seconds",] == datetime(2026, 5, 3, 9, tzinfo=UTC).timestamp()


def test_a_fleet_is_cut_to_its_worst_and_still_counted(monkeypatch):
    monkeypatch.setattr(metrics, "MOST_SCORECARDS", 1)
    site = Deployment()
    site.publish("2026-03", {"a": FINE, "b": BAD, "c": FINE})
    found = samples(site.monitor.site().metrics().decode())
    assert [key[1] for key in found if key[0] == "verdict"] == ["b"]
    assert found["scorecards_left_out",] == 2
    assert sum(agents for key, agents in found.items() if key[0] == "agents") == 3
    # It was stored, but the run ended before its alerts were decided.
    assert ("last_good_run_timestamp_seconds",) not in found


def test_the_rules_fire_when_bandwatch_is_silent_and_only_then():
    def firing(at, *names):
        found = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {"expr": query, "eval_time": at, "exp_samples": found}

    # The month is due at hour 1, a channel is stuck from hour 27, and scraping ends at hour 30.
    series = {
        "bandwatch_next_month_due_timestamp_seconds": "3600x360",
        'bandwatch_undelivered_events{channel="pager"}': "0x323 2x36",
        'up{job="bandwatch"}': "1x360 0x24",
    }
    case = {
        "interval": "5m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            firing("24h"),
            firing("26h", "BandwatchHasGoneQuiet"),
            firing("29h", "BandwatchHasGoneQuiet", "BandwatchCannotDeliver"),
            firing("31h", "BandwatchCannotBeRead"),
        ],
    }
    Path("case.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("check", "rules", RULES)
    promtool("test", "rules", "case.yml")


def test_a_groups_critical_part_is_not_hidden_by_a_later_warning_of_its_agent(monkeypatch):
    def alert(month, severity, **part):
        named = {"kind": "overconfident", "agent": "cpu", "summary": "", "key": month, "state": "open"}
        return Alert(month=month, severity=severity, raised_at=datetime.now(UTC), **named, **part)

    alerts = [alert("2026-10", "critical", part="team=web", group="web"), alert("2026-11", "warning")]
    site = Deployment().monitor.site()
    monkeypatch.setattr(site.ledger, "open_headlines", lambda: alerts)
    text = site.metrics().decode()
    assert 'open_alerts{kind="overconfident",severity="critical"} 1.0' in text
    assert 'open_alerts{kind="overconfident",severity="warning"} 0.0' in text
