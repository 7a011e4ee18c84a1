"""Results as tables for the UI: bounded, and saying what they leave out. The UI shows cells as plain text.

At 1280 px a table has room for about 55 letters across, and words do not break, so columns are few.
"""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter
from textwrap import wrap
from typing import Any

import dagster as dg

from pipelines.common.wording import MISSING, fixed, likely_range, number, percent, shorten
from pipelines.review import sentences
from pipelines.review.advice import advice
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview
from pipelines.review.results import Level, Metric, Probabilities, Result, RowCount
from pipelines.review.status import Status

_MOST_ROWS = 60
_MOST_STORIES = 10
_CELL_WIDTH = 1000
_ADVICE_LETTERS = 320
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


def agents_table(name: str, agents: Sequence[AgentReview], month: str) -> dict[str, Any]:
    def cells(agent: AgentReview) -> dict[str, Any]:
        return {
            "agent": agent.name,
            "this month": _marked(agent.status),
            "what happened": sentences.story(agent),
        }

    return bounded_table(
        name, agents, cells, f"bandwatch report --month {month} --out report.html", _MOST_STORIES
    )


def advice_table(agents: Sequence[AgentReview]) -> dict[str, Any]:
    """Of the agents that `agents_table` shows, which says if there are more."""

    def cells(agent: AgentReview) -> dict[str, Any]:
        steps = advice(agent)
        fitting = max(sum(used < _ADVICE_LETTERS for used in accumulate(map(len, steps))), 1)
        shown = [*steps[:fitting], *["Its page has more."] * (len(steps) > fitting)]
        return {"agent": f"{agent.name} {_marked(agent.status)}", "what to do": " ".join(shown) or None}

    return bounded_table("what_to_do", agents[:_MOST_STORIES], cells, "")


def scorecards_table(review: MonthReview) -> dict[str, Any]:
    def cells(level: Level) -> dict[str, Any]:
        bounds = likely_range(level.coverage_lower, level.coverage_upper)
        return {
            "agent": level.agent,
            "verdict": _verdict(level),
            "promised": level.promise,
            "covered": f"{level.coverage_pct}% of {level.periods:,} ({bounds})" if level.periods else None,
            "missed": f"{level.under_provisioned:,} above, {level.over_provisioned:,} below",
        }

    return _shown("scorecards", _levels(review), cells, review)


def probabilities_table(review: MonthReview) -> dict[str, Any]:
    def cells(result: Probabilities) -> dict[str, Any]:
        return {
            "agent": result.agent,
            "verdict": _verdict(result),
            "events": result.events,
            "brier": fixed(result.brier, 3),
            "skill": fixed(result.brier_skill),
            "ece": fixed(result.ece, 3),
        }

    results = sorted(
        (agent.probabilities for agent in review.agents if agent.probabilities), key=attrgetter("badness")
    )
    return _shown("probabilities", results, cells, review)


def metrics_table(review: MonthReview) -> dict[str, Any]:
    def cells(row: Metric) -> dict[str, Any]:
        return {
            "agent": row.agent,
            "metric": row.metric.replace("_", " "),
            "value": number(row.value),
            "acceptable": row.acceptable,
            "status": {"fail": "✕\xa0fail", "pass": "pass"}.get(row.status),
        }

    return _shown("metrics", [row for agent in review.agents for row in agent.metrics], cells, review)


def unscored_table(review: MonthReview) -> dict[str, Any]:
    own = {agent.name: agent.rows for agent in review.agents}

    def cells(row: RowCount) -> dict[str, Any]:
        return {
            "agent": row.agent,
            "reason": row.reason,
            "rows": row.count,
            "share": own[row.agent].share_of(row) if row.agent in own else None,
            "meaning": row.note or sentences.REASONS[row.reason],
        }

    rows = [row for row in review.rows.counts if row.reason != "scored"]
    return bounded_table("not_scored", rows, cells, f"bandwatch show rows --month {review.month}")


def trends_table(review: MonthReview) -> dict[str, Any]:
    def cells(level: Level) -> dict[str, Any]:
        return {
            "agent": level.agent,
            "promised": level.promise,
            "verdict": _marked(level.status, level.severity),
            "streak": level.streak,
            "lately": f"{percent(level.window_coverage_pct)} in {level.window_months} mo",
            "widen by": fixed(level.widening_factor),
        }

    return _shown("trends", _levels(review), cells, review)


def exam_table(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    def cells(row: dict[str, Any]) -> dict[str, Any]:
        answered = f"{row['events']:,} of {row['events'] + row['missing']:,} answered"
        result = f"Brier {fixed(row['rank_brier'], 3)}, {row['verdict'].replace('_', ' ')}, {answered}"
        # Its page has room for only 40 letters.
        agent = "\u200b".join(re.findall(".{1,12}(?:[-/_ ]|$)|.{12}", row["agent"]))
        split = row["split"].replace("_", " ")
        return {"split": split, "agent": f"{fixed(row['rank'], 0)}. {agent}", "result": result}

    return bounded_table("leaderboard", rows, cells, "bandwatch exam score", len(rows))


def _shown(
    name: str, rows: Sequence[Any], cells: Callable[[Any], dict[str, Any]], review: MonthReview
) -> dict[str, Any]:
    return bounded_table(name, rows, cells, f"bandwatch show {name} --month {review.month}")


def _levels(review: MonthReview) -> list[Level]:
    return sorted((level for agent in review.agents for level in agent.levels), key=attrgetter("badness"))


def _marked(status: Status, aside: str | None = None) -> str:
    return f"{status.mark}\xa0{status.label}" + (f" ({aside})" if aside else "")


def _verdict(result: Result) -> str:
    findings = result.findings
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
