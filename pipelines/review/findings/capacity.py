"""What the outlook says of a series, what in it is worth an alert, and what shows that one is over."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import pandas as pd

from pipelines.common.alert import Alert, State
from pipelines.common.finding import Finding
from pipelines.common.records import records
from pipelines.common.wording import count, listed, number, short_day, short_name, which_series
from pipelines.review.figures.owners import Owners

Row = dict[str, Any]
# An alert ends once the chance has stayed under this share of the risk for so long.
_CLEAR_SHARE, _CLEAR_TIME = 0.5, timedelta(days=14)
# Bands that cover less of the horizon than this have stopped, and are not just a few days late.
_LEAST_COVERED = 0.75
_FIGURES = (
    "agent",
    "needed",
    "limit",
    "breach_pct",
    "breach_date",
    "to_add",
    "windows",
    "exceeded",
    "risk_pct",
)


def chance(breach_pct: float) -> str:
    """A year's record shows neither that something is certain nor that it is impossible."""
    if breach_pct < 1 or breach_pct > 99:
        return "under 1%" if breach_pct < 1 else "over 99%"
    return f"{breach_pct:g}%" if breach_pct < 10 else f"{breach_pct:.0f}%"


def describe_outlook(row: Row) -> list[str]:
    """A row of `outlook` in sentences: what to add, what to hold, and its record."""
    if row["needed"] is None:
        return [f"There is no figure. {row['note']}"]
    at_least = "at least " if row["capped"] else ""
    hold = f"Hold {at_least}{number(row['needed'])} for the next {count(row['horizon_days'], 'day')}"
    lines = [f"{hold}, at a risk of {row['risk_pct']:g}%."]
    if row["breach_date"]:
        by = short_day(date.fromisoformat(row["breach_date"]))
        lines.insert(
            0, f"Add {at_least}{number(row['to_add'])} to the limit of {number(row['limit'])} by {by}."
        )
    record = f"demand passed such a figure in {row['exceeded']} of {count(row['windows'], 'past window')}"
    return [*lines, f"Going by the agent {short_name(row['agent'])}, {record}.", *filter(None, [row["note"]])]


def outlook_headline(rows: pd.DataFrame) -> str:
    """Of each series' first row. It says that all is well only of limits that were checked."""
    limited = rows.dropna(subset="limit")["status"].value_counts()
    ways = {"at_risk": "at risk", "unknown": "that cannot be checked", "within_limit": "that should hold"}
    if told := [
        f"{count(limited[status], 'limit')} {way}" for status, way in ways.items() if status in limited
    ]:
        return f"The next {count(rows['horizon_days'].iloc[0], 'day')}: {listed(told)}."
    return f"{rows['needed'].count():,} of {len(rows):,} series have an outlook, and none has a limit."


def failed_outlook(as_of: str, cause: str) -> Finding:
    return Finding(
        month=as_of[:7],
        kind="run_failed",
        part="outlook",
        severity="warning",
        summary="The outlook failed, so a limit at risk draws no warning",
        details=[cause, "Mend the cause, then run `bandwatch watch`."],
        figures=[{"provisional": True, "outlook": True, "as_of": as_of}],
    )


class CapacityReview:
    """`rows` has the first row of each series in `outlook`, and `open_alerts` are the ledger's."""

    def __init__(self, rows: pd.DataFrame, owners: Owners, open_alerts: Sequence[Alert]) -> None:
        self._rows, self._owners = {row["series"]: row for row in records(rows)}, owners
        own = [alert for alert in open_alerts if alert.is_from_outlook]
        self._alerted = {(alert.kind, name) for alert in own for name in alert.figures[0].get("series", ())}

    def findings(self) -> list[Finding]:
        found = [self._at_risk(row) for row in self._rows.values() if self._is_at_risk(row)]
        unchecked = [row for row in self._rows.values() if self._is_unchecked(row)]
        return [*found, self._unchecked(unchecked)] if unchecked else found

    def ending(self, alert: Alert) -> tuple[State, str] | None:
        """How an alert that is no longer found ends. Only a figure ends one: not knowing never does."""
        if alert.kind == "run_failed":
            return "resolved", "The outlook has been worked out."
        then, rows = alert.figures[0], [self._rows.get(name) for name in alert.figures[0]["series"]]
        if not all(row and row["needed"] is not None for row in rows):
            return None
        if alert.kind == "data_quality":
            return "resolved", "The outlook is back."
        now = self._rows[then["series"][0]]
        if now["status"] == "no_limit":
            return "retracted", "The series no longer has a limit."
        has_waited = date.fromisoformat(now["as_of"]) - date.fromisoformat(then["as_of"]) >= _CLEAR_TIME
        if now["status"] == "within_limit" and (
            has_waited or now["limit"] > max(then["limit"], then["needed"])
        ):
            return "resolved", f"The chance of passing {number(now['limit'])} is {chance(now['breach_pct'])}."
        return None

    def _is_at_risk(self, row: Row) -> bool:
        is_near = ("capacity_at_risk", row["series"]) in self._alerted and (
            row["breach_pct"] or 0
        ) > _CLEAR_SHARE * row["risk_pct"]
        return row["status"] == "at_risk" or is_near

    def _is_unchecked(self, row: Row) -> bool:
        """Whether a limit that had been checked no longer is. Missing demand is for the watch to report."""
        if row["limit"] is None or row["needed"] is not None:
            return False
        if ("data_quality", row["series"]) in self._alerted:
            return True
        return bool(row["windows"] and row["recent_peak"] is not None) and (
            row["reason"] == "frozen_demand" or row["days_covered"] < _LEAST_COVERED * row["horizon_days"]
        )

    def _at_risk(self, row: Row) -> Finding:
        name, details = row["series"], describe_outlook(row)
        return _finding(
            [row],
            {key: row[key] for key in _FIGURES},
            kind="capacity_at_risk",
            part=name,
            summary=f"{short_name(name)} may pass its limit of {number(row['limit'])} within "
            f"{count(row['horizon_days'], 'day')}: the chance is {chance(row['breach_pct'])}",
            details=details,
            **self._owners.about(row["agent"], {name: " ".join(details)}, series_first=True),
        )

    def _unchecked(self, rows: Sequence[Row]) -> Finding:
        lines = {row["series"]: f"{short_name(row['series'])}: {row['note']}" for row in rows}
        return _finding(
            rows,
            {},
            kind="data_quality",
            part="outlook",
            summary=f"The limit of {which_series(lines)} is no longer checked",
            details=[*[*lines.values()][:5], "Until that feed is mended, a risk there draws no warning."],
            **self._owners.about(None, lines),
        )


def _finding(rows: Sequence[Row], figures: Row, **fields: Any) -> Finding:
    as_of = rows[0]["as_of"]
    # So an alert that is resolved by hand, as when the order is placed, is quiet for one horizon.
    since = date.fromisoformat(as_of) - timedelta(days=rows[0]["horizon_days"])
    marks = {"provisional": True, "outlook": True, "as_of": as_of, "since": since.isoformat()}
    figures = figures | marks | {"series": [row["series"] for row in rows]}
    return Finding(month=as_of[:7], severity="warning", figures=[figures], **fields)
