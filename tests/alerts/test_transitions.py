"""The whole table of transitions, then the manual's row by row, and what it leaves unsaid."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import product
from typing import get_args

import pytest

from pipelines.alerts.month_rules import MonthEvidence, Notify, failed_run_changes, month_changes
from pipelines.alerts.stages import KnownAlerts, alert_key, run_stages
from pipelines.alerts.transitions import Cause, Change
from pipelines.common.alert import Alert, Finding, State
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Delivery, Mute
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
    far_short = [{"forecast": "90%", "target_pct": 90, "coverage_pct": 40, "coverage_upper": 0.5}]
    found = [replace(each, figures=far_short) for each in found] if "grown" in verdict else found
    why = "why" if "no evidence" in verdict else None
    return MonthEvidence(
        month,
        found,
        why_not_recovered=lambda _: why,
        why_not_replaced=lambda _: why,
    )


def knowing(*alerts, channel=HOOK, muted=()):
    """The channel has been sent those that are open."""
    known = KnownAlerts("prod", [channel], muted)
    known.add(
        alerts, [Delivery(key=a.key, channel="hook", action="trigger") for a in alerts if a.state == "open"]
    )
    return known


def sent_after(changes, known):
    before = known.deliveries
    run_stages(changes, known)
    return sorted((each.action for each in known.deliveries if each not in before), reverse=True)


def play(before, month, verdict, notify, muted=(), pager=False):
    """The states of the first alert and any newer one, and what a webhook is owed."""
    known = knowing(*[alert(before)] if before else [], muted=muted)
    if pager:
        known.channels = [PAGER, HOOK.model_copy(update={"name": "chat"})]
    sent = sent_after(month_changes(review(month, verdict), known, notify), known)
    return [each.state for each in known.alerts], sent


# Every state against all that can happen to it. "+" is a trigger, "-" a resolve, and "." leaves it untouched.
WHOLE_TABLE = """
                  recorded   muted       open         superseded  resolved   retracted
FOUND             open+      open+       open+        .           .          .
FOUND_QUIETLY     recorded   muted       open         .           .          .
FOUND_MUTED       muted      muted       open         .           .          .
UNPROVEN          .          muted       open         .           .          .
REPLACED          superseded superseded  superseded-  .           .          .
RECOVERED         .          retracted   resolved-    .           .          .
DISPROVED          retracted  retracted   retracted-   retracted   retracted  .
RUN_SUCCEEDED     resolved   .           resolved-    .           .          .
RESOLVED_BY_HAND  .          .           resolved-    .           .          .
"""


def test_every_state_meets_everything_that_can_happen():
    states, *rows = map(str.split, WHOLE_TABLE.strip().splitlines())
    expected = {
        (state, Cause[row[0]]): cell for row in rows for state, cell in zip(states, row[1:], strict=True)
    }
    assert set(expected) == set(product(get_args(State), Cause))
    for (state, cause), cell in expected.items():
        before = alert(state)
        known = knowing(before)
        # A channel that was added since shows the triggers of an alert that is open already.
        known.channels = [HOOK.model_copy(update={"name": "new"})] if cell == "open+" else [HOOK]
        sent = sent_after([Change(before, cause, "Why.")], known)
        [after] = known.alerts
        assert sent == {"+": ["trigger"], "-": ["resolve"]}.get(cell[-1], []), (state, cause)
        if cell == ".":
            assert after == before
        else:
            assert after.state == cell.rstrip("+-"), (state, cause)
            is_closed = after.state in ("superseded", "resolved", "retracted")
            assert (after.closed_at, after.closed_because) == (
                (known.now, "Why.") if is_closed else (None, None)
            )
        assert sent_after([Change(after, cause, "Why.")], known) == [], "nothing is sent twice"


MARCH, APRIL = "2026-03", "2026-04"
LOUD, BACKFILL, MUTED = (
    {"notify": Notify.ALL},
    {"notify": Notify.URGENT},
    {"notify": Notify.ALL, "muted": [Mute("cpu", date.max, "retraining")]},
)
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
    ("open", "a re-score or a later month finds it again"): [
        (MARCH, "warning", LOUD),
        (MARCH, "warning", BACKFILL),
        (APRIL, "warning", LOUD),
        (APRIL, "warning, no evidence", LOUD),
    ],
    ("open", "it becomes critical, or a later month has other news"): [
        (MARCH, "critical", LOUD),
        (MARCH, "critical", BACKFILL),
        (APRIL, "critical", LOUD),
        (APRIL, "warning, grown", LOUD),
    ],
    ("open", "a re-score reverses it, in any month"): [
        (MARCH, "fine", LOUD),
        (MARCH, "fine", BACKFILL),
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
    ("open", "a newer alert would replace it, but a channel that has it is not sent that one"): [
        (APRIL, "warning, grown, no evidence", LOUD | {"pager": True})
    ],
    ("open", "a later month finds only another group's part"): [(APRIL, "warning, part", LOUD)],
}


def documented_table():
    rows = re.findall(
        r"^\| ((?:none|recorded|open).*) \|$",
        (PROJECT / "docs/reference/alerts.md").read_text(),
        re.MULTILINE,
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
        for month, verdict, run in SITUATIONS[before, when]:
            result = play(None if state == "none" else state, month, verdict, **run)
            assert result == (expected, re.findall("trigger|resolve", sent))


@pytest.mark.parametrize(
    ("before", "month", "verdict", "run", "states"),
    [
        ("open", APRIL, "critical", BACKFILL, ["open", "recorded"]),
        ("open", APRIL, "critical", MUTED, ["open", "muted"]),
        ("open", APRIL, "warning", BACKFILL, ["open", "recorded"]),
        ("open", MARCH, "critical", MUTED, ["open", "muted"]),
        ("open", MARCH, "critical", {"notify": Notify.NONE}, ["open"]),
        ("resolved", MARCH, "warning", LOUD, ["resolved"]),
        ("superseded", MARCH, "critical", BACKFILL, ["superseded"]),
        ("superseded", MARCH, "fine", BACKFILL, ["retracted"]),
        ("retracted", MARCH, "critical", BACKFILL, ["retracted", "recorded"]),
    ],
)
def test_changes_that_wake_nobody(before, month, verdict, run, states):
    assert play(before, month, verdict, **run) == (states, [])


@pytest.mark.parametrize(("before", "verdict"), [("retracted", "warning"), ("resolved", "critical")])
def test_a_closed_alert_that_returns_or_worsens_gets_a_new_key(before, verdict):
    assert play(before, MARCH, verdict, **LOUD) == ([before, "open"], ["trigger"])


def test_an_older_month_sent_on_request_leaves_the_newer_alert_open():
    assert play("open", "2026-02", "critical", **LOUD) == (["open", "open"], ["trigger"])


def test_an_open_alert_keeps_the_severity_it_was_sent_with_and_takes_the_new_words():
    known = knowing(alert("open", "critical"))
    milder = MonthEvidence(MARCH, [replace(finding(), summary="milder")])
    assert sent_after(month_changes(milder, known, Notify.ALL), known) == []
    assert [(a.state, a.severity, a.summary) for a in known.alerts] == [("open", "critical", "milder")]


def test_a_failed_run_closes_neither_an_earlier_months_failure_nor_the_watchs():
    march, april = (replace(finding(month, "critical", None), kind="run_failed") for month in (MARCH, APRIL))
    failures = [march, replace(april, part="watch")]
    known = knowing(
        *(Alert(**vars(f), key=alert_key("prod", f, 1), state="open", raised_at=NOW) for f in failures)
    )
    assert sent_after(failed_run_changes(APRIL, april, known, Notify.ALL), known) == ["trigger"]
    assert [each.state for each in known.alerts] == ["open"] * 3


def test_keys_are_readable_short_and_tell_similar_names_apart():
    assert alert_key("prod", finding(), 2) == "prod/overconfident/2026-03/cpu/2"
    names = ["a/b", "a b", "a-b", "預測", "予測", "x" * 500, "x" * 501]
    keys = {alert_key("d" * 40, finding(agent=name), 1) for name in names}
    assert len(keys) == len(names)
    assert all(key.isascii() and len(key) <= 255 for key in keys)
