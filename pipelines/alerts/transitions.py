"""The state machine of every alert, whether a month, the daily watch or a failed run raised it."""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import Enum

from pipelines.common.alert import Alert, Finding, State
from pipelines.store.alert_records import Action


class Cause(Enum):
    """What can happen to an alert."""

    FOUND = "its fault is found by a run that notifies, or its mute ends"
    FOUND_QUIETLY = "its fault is found by a run that does not notify"
    FOUND_MUTED = "its fault is found while it is muted"
    UNPROVEN = "it would close, but nothing shows that its fault is over"
    REPLACED = "a newer alert or a month's verdict takes its place"
    RECOVERED = "later data shows that its fault is over"
    DISPROVED = "corrected data shows that there was no fault"
    RUN_SUCCEEDED = "the run that had failed succeeds"
    RESOLVED_BY_HAND = "someone resolves it"


# For each cause, the states that it changes and what they become. It leaves any other as it is.
# A new alert starts as "recorded". FOUND sends a trigger, and leaving "open" sends a resolve. No channel is
# sent an event twice, so the trigger of an alert that is open already reaches only those that lack it.
TRANSITIONS: dict[Cause, dict[State, State]] = {
    Cause.FOUND: {"recorded": "open", "muted": "open", "open": "open"},
    Cause.FOUND_QUIETLY: {"recorded": "recorded", "muted": "muted", "open": "open"},
    Cause.FOUND_MUTED: {"recorded": "muted", "muted": "muted", "open": "open"},
    Cause.UNPROVEN: {"muted": "muted", "open": "open"},
    Cause.REPLACED: dict.fromkeys(("recorded", "muted", "open"), "superseded"),
    Cause.RECOVERED: {"muted": "retracted", "open": "resolved"},
    Cause.DISPROVED: dict.fromkeys(("recorded", "muted", "open", "superseded", "resolved"), "retracted"),
    Cause.RUN_SUCCEEDED: {"recorded": "resolved", "open": "resolved"},
    Cause.RESOLVED_BY_HAND: {"open": "resolved"},
}
UNSENT: tuple[State, ...] = ("recorded", "muted")
# What a finding updates. Some channels know an alert by its severity, lead, labels and owner, so those stay.
_WHILE_OPEN = ("summary", "details", "figures", "series", "checksum")
# An early warning may be found again in the next month, but the month is in its key.
_WHILE_UNSENT = tuple(field.name for field in fields(Finding) if field.name != "month")


@dataclass(frozen=True)
class Change:
    """Something that happens to one alert.

    The `reason` why it closes or stays open is for people. The `finding` is its fault as found this time.
    The change lapses if the `successor` that would replace the alert is held back. It `releases` the channels
    for which the alert is over although it stays open. Once it is applied, `action` is what is to be sent.
    """

    alert: Alert
    cause: Cause
    reason: str | None = None
    finding: Finding | None = None
    successor: Alert | None = None
    releases: tuple[str, ...] = ()
    action: Action | None = None


def apply_change(change: Change, now: datetime) -> Change:
    """Return the change with the alert as it is afterwards. Nothing else changes an alert."""
    alert, was_open = change.alert, change.alert.state == "open"
    if not (state := TRANSITIONS[change.cause].get(alert.state)):
        return change
    if finding := change.finding:
        news = {name: getattr(finding, name) for name in (_WHILE_OPEN if was_open else _WHILE_UNSENT)}
        if not was_open:
            news["first_figures"] = finding.figures
        elif not finding.is_provisional:
            news["month"] = finding.month
        alert = replace(alert, **news, still_open_because=None)
    if state in ("open", *UNSENT):
        raised_at = alert.raised_at if state == alert.state else now
        alert = replace(alert, state=state, raised_at=raised_at, still_open_because=change.reason)
    else:
        alert = replace(alert, state=state, closed_at=now, closed_because=change.reason)
    step = {"state": state, "why": change.reason or alert.summary}
    if not (alert.history and step.items() <= alert.history[-1].items()):
        alert = replace(alert, history=[*alert.history, {"at": now.isoformat(), **step}])
    closing: Action | None = "resolve" if was_open and state != "open" else None
    return replace(change, alert=alert, action="trigger" if change.cause is Cause.FOUND else closing)


def keep_open(alert: Alert, month: str, why: str) -> Change:
    return Change(alert, Cause.UNPROVEN, f"Still open after {month}: {why}.")


def supersede(alert: Alert, newer: Alert) -> Change:
    why = f"Replaced by the {newer.severity} alert for {newer.first_month}."
    return Change(alert, Cause.REPLACED, why, successor=newer)
