"""The state table of docs/alerts.md, row by row, and what it leaves unsaid."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipelines.alerts.lifecycle import Assessment, Occasion, alert_key, decide
from pipelines.alerts.routing import route
from pipelines.common.finding import Finding
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Alert
from tests.support.environment import PROJECT

NOW = datetime(2026, 6, 3, tzinfo=UTC)
HOOK = ChannelSettings(name="hook", kind="webhook", url="http://127.0.0.1/never-used")


def finding(month="2026-03", severity="warning", agent="cpu"):
    figures = [{"forecast": "90%"}]
    return Finding(
        month=month, kind="overconfident", agent=agent, severity=severity, summary="s", figures=figures
    )


def alert(state, severity="warning"):
    found = finding(severity=severity)
    return Alert(**vars(found), key=alert_key("prod", found, 1), state=state, raised_at=NOW)


def review(month, verdict):
    found = [finding(month, severity) for severity in ("warning", "critical") if severity in verdict]
    found = [replace(each, part="owner=other") for each in found] if "part" in verdict else found
    why = "why" if "no evidence" in verdict else None
    return Assessment(month, found, ["overconfident"], lambda _: why, lambda _: why)


def play(before, month, verdict, **occasion):
    """The states of the first alert and any newer one, and what a webhook is owed."""
    alerts = [alert(before)] if before else []
    known = route(alerts, [], [HOOK])
    changed = decide(review(month, verdict), alerts, Occasion("prod", NOW, **occasion))
    after = {each.key: each.state for each in alerts + changed}
    return list(after.values()), [delivery.action for delivery in route(changed, known, [HOOK])]


MARCH, APRIL = "2026-03", "2026-04"
LOUD, BACKFILL, MUTED = {"notifies": True}, {"notifies": False}, {"notifies": True, "muted": {"cpu"}}
PAGER = HOOK.model_copy(update={"min_severity": "critical"})
# (state before, the docs' words) → the reviews that those words cover.
SITUATIONS = {
    ("none", "found in a month that notifies"): [(MARCH, "warning", LOUD)],
    ("none", "found in any other month"): [(MARCH, "critical", BACKFILL)],
    ("none", "found while the agent is muted"): [(MARCH, "critical", MUTED)],
    ("recorded, muted", "its month notifies, unmuted"): [(MARCH, "warning", LOUD)],
    ("recorded, muted", "a re-score no longer finds it"): [
        (MARCH, "fine", BACKFILL),
        (MARCH, "no evidence", LOUD),
    ],
    ("open", "a re-score finds it again"): [(MARCH, "warning", LOUD), (MARCH, "warning", BACKFILL)],
    ("open", "a re-score raises its severity"): [(MARCH, "critical", LOUD), (MARCH, "critical", BACKFILL)],
    ("open", "a re-score reverses it, in any month"): [
        (MARCH, "fine", LOUD),
        (MARCH, "fine", BACKFILL),
    ],
    ("open", "a later month notifies and finds it too"): [
        (APRIL, "warning", LOUD),
        (APRIL, "critical", LOUD),
    ],
    ("open", "a later month notifies and shows that what failed is fine, at each lead and in each group"): [
        (APRIL, "fine", LOUD),
        (APRIL, "fine", MUTED),
    ],
    ("open", "a month is no evidence either way, or another month is backfilled"): [
        (MARCH, "no evidence", LOUD),
        (APRIL, "no evidence", LOUD),
        (APRIL, "fine", BACKFILL),
        ("2026-02", "fine", LOUD),
    ],
    ("open", "a later month finds it too, but cannot judge all that failed before"): [
        (APRIL, "warning, no evidence", LOUD)
    ],
    ("open", "a newer alert would replace it, but a channel that has it is not sent that one"): [
        (APRIL, "warning", LOUD | {"recipients": {alert("open").key: [PAGER]}})
    ],
    ("open", "a later month finds only another group's part"): [(APRIL, "warning, part", LOUD)],
}


def documented_table():
    rows = re.findall(
        r"^\| ((?:none|recorded|open).*) \|$", (PROJECT / "docs/alerts.md").read_text(), re.MULTILINE
    )
    cells = [row.split(" | ") for row in rows]
    return {(before, when): (after, sent) for before, when, after, sent in cells}


def test_the_docs_have_these_rows_and_no_others():
    assert list(documented_table()) == list(SITUATIONS)


@pytest.mark.parametrize(("before", "when"), SITUATIONS)
def test_state_table(before, when):
    after, sent = documented_table()[before, when]
    expected = re.findall(r"open|recorded|muted|superseded|resolved|retracted", after)
    for state in before.split(", "):
        for month, verdict, occasion in SITUATIONS[before, when]:
            result = play(None if state == "none" else state, month, verdict, **occasion)
            assert result == (expected, re.findall("trigger|resolve", sent))


@pytest.mark.parametrize(
    ("before", "month", "verdict", "occasion", "states"),
    [
        ("open", APRIL, "critical", BACKFILL, ["open", "recorded"]),
        ("open", APRIL, "critical", MUTED, ["open", "muted"]),
        ("open", MARCH, "critical", MUTED, ["open", "muted"]),
        ("open", MARCH, "critical", {"notifies": False, "may_escalate": False}, ["open"]),
        ("resolved", MARCH, "warning", LOUD, ["resolved"]),
        ("superseded", MARCH, "critical", BACKFILL, ["superseded"]),
        ("superseded", MARCH, "fine", BACKFILL, ["retracted"]),
        ("retracted", MARCH, "critical", BACKFILL, ["retracted", "recorded"]),
    ],
)
def test_changes_that_wake_nobody(before, month, verdict, occasion, states):
    assert play(before, month, verdict, **occasion) == (states, [])


@pytest.mark.parametrize(("before", "verdict"), [("retracted", "warning"), ("resolved", "critical")])
def test_a_closed_alert_that_returns_or_worsens_gets_a_new_key(before, verdict):
    assert play(before, MARCH, verdict, **LOUD) == ([before, "open"], ["trigger"])


def test_an_older_month_sent_on_request_leaves_the_newer_alert_open():
    assert play("open", "2026-02", "critical", **LOUD) == (["open", "open"], ["trigger"])


def test_an_open_alert_keeps_the_severity_it_was_sent_with_and_takes_the_new_words():
    milder = Assessment(MARCH, [replace(finding(), summary="milder")])
    [changed] = decide(milder, [alert("open", "critical")], Occasion("prod", NOW, True))
    assert (changed.state, changed.severity, changed.summary) == ("open", "critical", "milder")


def test_a_later_months_failure_leaves_an_earlier_one_open():
    march, april = (replace(finding(month, "critical", None), kind="run_failed") for month in (MARCH, APRIL))
    before = Alert(**vars(march), key=alert_key("prod", march, 1), state="open", raised_at=NOW)
    changed = decide(Assessment(APRIL, [april], ["run_failed"]), [before], Occasion("prod", NOW, True))
    assert [(each.month, each.state) for each in changed] == [(APRIL, "open")]


def test_keys_are_readable_short_and_tell_similar_names_apart():
    assert alert_key("prod", finding(), 2) == "prod/overconfident/2026-03/cpu/2"
    names = ["a/b", "a b", "a-b", "預測", "予測", "x" * 500, "x" * 501]
    keys = {alert_key("d" * 40, finding(agent=name), 1) for name in names}
    assert len(keys) == len(names)
    assert all(key.isascii() and len(key) <= 255 for key in keys)
