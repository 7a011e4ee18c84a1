"""Results as tables for the UI: bounded, and saying what they leave out. The UI shows cells as plain text."""

import re
from collections.abc import Callable, Sequence
from textwrap import wrap
from typing import Any

import dagster as dg

from pipelines.common.wording import MISSING, fixed, likely_range, number, percent, share, shorten
from pipelines.review import sentences
from pipelines.review.agent import Agent, Row, badness, severity
from pipelines.review.month import MonthView
from pipelines.review.status import Status

_MOST_ROWS = 60
_MOST_STORIES = 10
_CELL_WIDTH = 600
_LONG_WORD = re.compile(r"[^\s-]{33,}")
_WORD_PIECE = 20


def bounded_table(
    name: str,
    items: Sequence[Any],
    cells: Callable[[Any], dict[str, Any]],
    whole: str,
    most: int = _MOST_ROWS,
) -> dict[str, Any]:
    """Metadata holding the first `items` as a table. `whole` is the command that lists them all."""
    if not items:
        return {}
    records = [{column: _cell(value) for column, value in cells(item).items()} for item in items[:most]]
    schema = dg.TableSchema([dg.TableColumn(column) for column in records[0]])
    metadata: dict[str, Any] = {name: dg.MetadataValue.table(list(map(dg.TableRecord, records)), schema)}
    if len(items) > most:
        metadata[f"{name}_left_out"] = (
            f"The worst {most} of {len(items):,} rows are shown. `{whole}` has them all."
        )
    return metadata


def agents_table(name: str, agents: Sequence[Agent], month: str) -> dict[str, Any]:
    def cells(agent: Agent) -> dict[str, Any]:
        return {
            "agent": agent.name,
            "this month": _marked(agent.status),
            "what happened": sentences.story(agent),
        }

    return bounded_table(
        name, agents, cells, f"bandwatch report --month {month} --out report.html", _MOST_STORIES
    )


def scorecards_table(view: MonthView) -> dict[str, Any]:
    def cells(level: Row) -> dict[str, Any]:
        return {
            "agent": level.agent,
            "verdict": _verdict(level),
            "promised": level.promise,
            "covered": percent(level.coverage_pct if level.periods else None),
            "bounds": likely_range(level.coverage_lower, level.coverage_upper),
            "periods": level.periods,
            "above": level.under_provisioned,
            "below": level.over_provisioned,
        }

    return _shown("scorecards", _levels(view), cells, view)


def probabilities_table(view: MonthView) -> dict[str, Any]:
    def cells(result: Row) -> dict[str, Any]:
        return {
            "agent": result.agent,
            "verdict": _verdict(result),
            "events": result.events,
            "brier": fixed(result.brier, 3),
            "skill": fixed(result.brier_skill),
            "nll": fixed(result.nll, 3),
            "ece": fixed(result.ece, 3),
        }

    results = sorted((agent.probabilities for agent in view.agents if agent.probabilities), key=badness)
    return _shown("probabilities", results, cells, view)


def metrics_table(view: MonthView) -> dict[str, Any]:
    def cells(row: Row) -> dict[str, Any]:
        return {
            "agent": row.agent,
            "metric": row.metric,
            "value": number(row.value),
            "acceptable": row.acceptable,
            "status": {"fail": "✕\xa0fail", "pass": "pass"}.get(row.status),
        }

    return _shown("metrics", [row for agent in view.agents for row in agent.metrics], cells, view)


def unscored_table(view: MonthView) -> dict[str, Any]:
    read = {agent.name: agent.rows_read for agent in view.agents}

    def cells(row: Row) -> dict[str, Any]:
        return {
            "agent": row.agent,
            "reason": row.reason,
            "rows": row.count,
            "share": share(row.count, read[row.agent]) if row.agent in read else None,
            "meaning": row.note or sentences.REASONS[row.reason],
        }

    rows = sorted((row for row in view.rows if row.reason != "scored"), key=lambda row: -row.count)
    return bounded_table("not_scored", rows, cells, f"bandwatch show rows --month {view.month}")


def trends_table(view: MonthView) -> dict[str, Any]:
    def cells(level: Row) -> dict[str, Any]:
        trend = level.trend
        return {
            "agent": level.agent,
            "promised": level.promise,
            "verdict": _marked(level.status, severity(level)),
            "streak": trend.streak,
            "lately": f"{percent(trend.window_coverage_pct)} in {trend.window_months} mo",
            "widen by": fixed(trend.widening_factor),
        }

    return _shown("trends", [level for level in _levels(view) if level.trend], cells, view)


def _shown(
    name: str, rows: list[Row], cells: Callable[[Row], dict[str, Any]], view: MonthView
) -> dict[str, Any]:
    return bounded_table(name, rows, cells, f"bandwatch show {name} --month {view.month}")


def _levels(view: MonthView) -> list[Row]:
    return sorted((level for agent in view.agents for level in agent.levels), key=badness)


def _marked(status: Status, aside: str | None = None) -> str:
    return f"{status.mark}\xa0{status.label}" + (f" ({aside})" if aside else "")


def _verdict(result: Row) -> str:
    findings = getattr(result, "findings", None)
    evidence = result.evidence and f"{result.evidence} evidence"
    asides = filter(None, [evidence, findings and findings.replace("_", " ").replace(",", ", ")])
    return _marked(result.status, ", ".join(asides))


def _cell(value: str | int | None) -> str | int:
    if value is None:
        return MISSING
    if not isinstance(value, str):
        return value
    # The UI does not break a long word, which would push every other column out of sight.
    return _LONG_WORD.sub(lambda word: "\u200b".join(wrap(word[0], _WORD_PIECE)), shorten(value, _CELL_WIDTH))
