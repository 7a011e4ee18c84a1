"""Reads from the results store what the report and the UI show."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines.errors import BandwatchError
from pipelines.report.page import render_report
from pipelines.report.view import MonthView, history_months, view_month
from scoring.rules import Rules
from scoring.tables import Tables

if TYPE_CHECKING:
    from pipelines.results.store import ResultsStore
    from pipelines.settings import Settings

_WITH_HISTORY = ("scorecards", "probabilities")
_REPORTED = ("trends", "rows", "metrics", "slices", "leaderboard", "reliability", "traces")


def report_path(settings: "Settings", month: str) -> Path:
    """Where a run leaves the month's report."""
    return settings.state_folder / "reports" / f"{month}.html"


def stored_rules(store: "ResultsStore", month: str) -> Rules:
    """The settings the month was scored with, which may not be today's."""
    revisions = store.revisions([month])
    if revisions.empty:
        raise BandwatchError(f"{month} has not been scored. Run `bandwatch run --month {month}` first.")
    return Rules.model_validate_json(revisions.loc[revisions["current"], "settings"].iloc[0])


def stored_tables(store: "ResultsStore", month: str, names: Iterable[str]) -> Tables:
    """The month's rows of the named tables, and the verdicts of the year up to it."""
    history = {name: store.read(name, history_months(month)) for name in _WITH_HISTORY}
    return history | {name: store.read(name, [month]) for name in names}


def stored_view(store: "ResultsStore", month: str, names: Iterable[str]) -> MonthView:
    return view_month(month, stored_tables(store, month, names), stored_rules(store, month).tolerance_pct)


def stored_report(store: "ResultsStore", month: str, timezone: str) -> str:
    rules = stored_rules(store, month)
    return render_report(month, stored_tables(store, month, _REPORTED), timezone, rules)
