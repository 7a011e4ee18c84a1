"""What the outlook says of a series, what in it is worth an alert, and what shows that one is over."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import pandas as pd

from pipelines.common.alert import Alert, Finding, State
from pipelines.common.records import records
from pipelines.common.wording import count, listed, number, short_day, short_name, which_series
from pipelines.review.figures.owners import Owners

Row = dict[str, Any]
# An alert ends once the chance has stayed under this share of the risk for so long.
_CLEAR_SHARE, _CLEAR_TIME = 0.5, timedelta(days=14)
# Bands that cover less of the horizon than this have stopped, and are not just a few days late.
_LEAST_COVERED = 0.75
_FIGURES = "agent needed limit breach_pct breach_date to_add windows exceeded risk_pct"
_LIMITS = {"at_risk": "at risk", "unknown": "that cannot be checked", "within_limit": "that should hold"}


def chance(breach_pct: float) -> str:
    """A year's record shows neither that something is certain nor that it is impossible."""
    if breach_pct < 1 or breach_pct > 99:
        return "under 1%" if breach_pct < 1 else "over 99%"
    return f"{breach_pct:g}%" if breach_pct < 10 else f"{breach_pct:.0f}%"


def describe_outlook(row: Row) -> list[str]:
    """A row of `outlook` in sentences: what to add, what to hold, and its record."""
    if row["needed"] is None:
        return [f"There is no figure. {row['note']}"]
    at_least, lines = "at least " if row["capped"] else "", []
    hold = f"Hold {at_least}{number(row['needed'])} for the next {count(row['horizon_days'], 'day')}"
    if row["breach_date"]:
        by = short_day(date.fromisoformat(row["breach_date"]))
        lines.append(f"Add {at_least}{number(row['to_add'])} to the limit of {number(row['limit'])} by {by}.")
    lines.append(f"{hold}, at a risk of {row['risk_pct']:g}%.")
    record = f"demand passed such a figure in {row['exceeded']} of {count(row['windows'], 'past window')}"
    return [*lines, f"Going by the agent {short_name(row['agent'])}, {record}.", *filter(None, [row["note"]])]


def outlook_headline(rows: pd.DataFrame) -> str:
    """Of each series' first row. It says that all is well only of limits that were checked."""
    if rows.empty:
        return "There is no outlook, since no series has both bands and past demand."
    tally = rows.dropna(subset="limit")["status"].value_counts()
    if told := [f"{count(tally[key], 'limit')} {way}" for key, way in _LIMITS.items() if key in tally]:
        return f"The next {count(rows['horizon_days'].iloc[0], 'day')}: {listed(told)}."
    return f"{rows['needed'].count():,} of {len(rows):,} series have an outlook, and none has a limit."


class CapacityReview:
    """`rows` has the first row of each series in `outlook`, and `open_alerts` are the ledger's."""

    def __init__(self, rows: pd.DataFrame, owners: Owners, open_alerts: Sequence[Alert]) -> None:
        self._rows, self._owners = {row["series"]: row for row in records(rows)}, owners
        own = [alert for alert in open_alerts if alert.is_from_outlook]
        self._alerted = {(alert.kind, name) for alert in own for name in alert.series_names}

    def findings(self) -> list[Finding]:
        return [*self._limits_at_risk(), *self._unchecked_limits()]

    def ending(self, alert: Alert) -> tuple[State, str] | None:
        """How an alert that is no longer found ends. Only a figure ends one: not knowing never does."""
        if alert.kind == "run_failed":
            return "resolved", "The outlook has been worked out."
        then = alert.figures[0]
        if any(self._rows.get(name, {}).get("needed") is None for name in then["series"]):
            return None
        if alert.kind == "data_quality":
            return "resolved", "The outlook is back."
        if (now := self._rows[then["series"][0]])["status"] == "no_limit":
            return "retracted", "The series no longer has a limit."
        has_waited = date.fromisoformat(now["as_of"]) - date.fromisoformat(then["as_of"]) >= _CLEAR_TIME
        is_raised = now["limit"] > max(then["limit"], then["needed"])
        if now["status"] == "within_limit" and (has_waited or is_raised):
            return "resolved", f"The chance of passing {number(now['limit'])} is {chance(now['breach_pct'])}."
        return None

    def _limits_at_risk(self) -> Iterator[Finding]:
        for name, row in self._rows.items():
            is_near = (row["breach_pct"] or 0) > _CLEAR_SHARE * row["risk_pct"]
            if row["status"] == "at_risk" or (is_near and ("capacity_at_risk", name) in self._alerted):
                details, days = describe_outlook(row), count(row["horizon_days"], "day")
                summary = f"{short_name(name)} may pass its limit of {number(row['limit'])} within {days}"
                fields = self._owners.about(row["agent"], {name: " ".join(details)}, series_first=True)
                fields |= {"summary": f"{summary}: the chance is {chance(row['breach_pct'])}", "agent": None}
                figures = {key: row[key] for key in _FIGURES.split()}
                yield _finding([row], figures, kind="capacity_at_risk", part=name, details=details, **fields)

    def _unchecked_limits(self) -> Iterator[Finding]:
        if rows := list(filter(self._is_unchecked, self._rows.values())):
            lines = {row["series"]: f"{short_name(row['series'])}: {row['note']}" for row in rows}
            details = [*list(lines.values())[:5], "Until that feed is mended, a risk there draws no warning."]
            fields = self._owners.about(None, lines)
            fields["summary"] = f"The limit of {which_series(lines)} is no longer checked"
            yield _finding(rows, {}, kind="data_quality", part="outlook", details=details, **fields)

    def _is_unchecked(self, row: Row) -> bool:
        """Whether a limit that had been checked no longer is. Missing demand is for the watch to report."""
        if row["limit"] is None or row["needed"] is not None:
            return False
        has_record = bool(row["windows"]) and row["recent_peak"] is not None
        has_stopped = (row["days_covered"] or 0) < _LEAST_COVERED * row["horizon_days"]
        is_new = has_record and (has_stopped or row["reason"] == "frozen_demand")
        return is_new or ("data_quality", row["series"]) in self._alerted


def _finding(rows: Sequence[Row], figures: Row, /, **fields: Any) -> Finding:
    as_of, series = rows[0]["as_of"], [row["series"] for row in rows]
    # So an alert that is resolved by hand, as when the order is placed, is quiet for one horizon.
    since = date.fromisoformat(as_of) - timedelta(days=rows[0]["horizon_days"])
    marks = {"provisional": True, "outlook": True, "as_of": as_of, "since": str(since), "series": series}
    return Finding(month=as_of[:7], figures=[figures | marks], **fields)
