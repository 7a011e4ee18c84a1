"""Reads from the results store what the report and the UI show."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines.common.errors import BandwatchError
from pipelines.report.page import render_report
from pipelines.review.month import MonthView, history_months, view_month
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables

if TYPE_CHECKING:
    from pipelines.results.store import ResultsStore
    from pipelines.settings.model import Settings

_WITH_HISTORY = ("scorecards", "probabilities")
_REPORTED = ("rows", "metrics", "slices", "leaderboard", "reliability", "traces")


def report_path(settings: "Settings", month: str) -> Path:
    """Where a run leaves the month's report."""
    return settings.state_folder / "reports" / f"{month}.html"


def latest_month(store: "ResultsStore") -> str:
    if not (months := store.months()):
        raise BandwatchError("No month has been scored yet. Run `bandwatch run` first.")
    return months[-1]


def stored_month(
    store: "ResultsStore", month: str, names: Iterable[str], whole_year: bool = False
) -> tuple[Tables, Rules]:
    """The month's named tables, verdicts and trends, and the settings it was scored with.

    Earlier verdicts come too: the year's, or only the latest, which tell who has stopped.
    """
    revisions = store.revisions([month])
    if revisions.empty:
        raise BandwatchError(f"{month} has not been scored. Run `bandwatch run --month {month}` first.")
    verdicts = {name: store.read(name, history_months(month)) for name in _WITH_HISTORY}
    # Without trends, a verdict that has paged on three months' evidence would read as chance.
    tables = {name: store.read(name, [month]) for name in {"trends", *names}}
    if len(store.revisions([month])) != len(revisions):
        # It was scored again meanwhile, so the tables may be out of step.
        return stored_month(store, month, tables, whole_year)
    if not whole_year:
        earlier = {seen for table in verdicts.values() for seen in table["month"].unique() if seen < month}
        first = max(earlier, default=month)
        verdicts = {name: table[table["month"] >= first] for name, table in verdicts.items()}
    return tables | verdicts, Rules.model_validate_json(revisions["settings"].iloc[-1])


def stored_view(
    store: "ResultsStore", month: str, names: Iterable[str], whole_year: bool = False
) -> MonthView:
    tables, rules = stored_month(store, month, names, whole_year)
    return view_month(month, tables, rules.tolerance_pct)


def stored_report(store: "ResultsStore", month: str) -> str:
    tables, rules = stored_month(store, month, _REPORTED, whole_year=True)
    return render_report(month, tables, store.timezone, rules)
