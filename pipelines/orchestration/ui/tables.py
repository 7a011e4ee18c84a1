"""Results as tables for the UI: bounded, and saying what they leave out. The UI shows cells as plain text."""

import re
from collections.abc import Callable, Sequence
from textwrap import wrap
from typing import Any

import dagster as dg

from pipelines.common.wording import MISSING, fixed, number, shorten
from pipelines.review.agent import AgentReview
from pipelines.review.text.explanations import explain
from scoring.schema.columns import COLUMNS, COUNT, FLAG, NUMBER, SCOPE, TEXT, TIME, meanings_of

Metadata = dict[str, Any]
_TYPES = {TEXT: "text", COUNT: "integer", NUMBER: "number", FLAG: "boolean", TIME: "timestamp"}
_MOST_ROWS = 60
_MOST_STORIES, _MOST_DETAILS = 10, 3
_CELL_WIDTH = 1000
_LONG_WORD = re.compile(r"[^\s-]{33,}")
_WORD_PIECE = 20


def column_schema(table: str) -> Metadata:
    """Metadata that lists the columns of a result table, with their meanings."""
    kinds = {name: _TYPES[kind] for name, kind in COLUMNS[table].items() if name not in SCOPE}
    columns = [dg.TableColumn(name, kind, meanings_of(table).get(name)) for name, kind in kinds.items()]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def bounded_table(
    name: str, items: Sequence[Any], cells: Callable[[Any], Metadata], whole: str, most: int = _MOST_ROWS
) -> Metadata:
    """Metadata holding the first `items` as a table. `whole` is the command that lists them all."""
    if not items:
        return {}
    records = [{column: _cell(value) for column, value in cells(item).items()} for item in items[:most]]
    schema = dg.TableSchema([dg.TableColumn(column) for column in records[0]])
    metadata: Metadata = {name: dg.MetadataValue.table(list(map(dg.TableRecord, records)), schema)}
    if len(items) > most:
        metadata[f"{name}_left_out"] = (
            f"The worst {most} of {len(items):,} rows are shown. `{whole}` has all."
        )
    return metadata


def attributes(*names: str) -> Callable[[Any], Metadata]:
    """The `cells` of a table whose columns are these attributes. Only about five fit across the page."""
    return lambda item: {name.replace("_", " "): getattr(item, name) for name in names}


def agents_table(name: str, agents: Sequence[AgentReview], month: str) -> Metadata:
    def cells(agent: AgentReview) -> Metadata:
        status = f"{agent.status.mark}\xa0{agent.status.label}"
        told = explain(agent)
        happened = " ".join([told.happened, *told.details[:_MOST_DETAILS]])
        return {"agent": agent.name, "this month": status, "what happened": happened}

    whole = f"bandwatch report --month {month} --out report.html"
    return bounded_table(name, agents, cells, whole, _MOST_STORIES)


def exam_table(rows: Sequence[dict[str, Any]]) -> Metadata:
    def cells(row: dict[str, Any]) -> Metadata:
        answered = f"{row['events']:,} of {row['events'] + row['missing']:,} answered"
        result = f"Brier {fixed(row['rank_brier'], 3)}, {row['verdict'].replace('_', ' ')}, {answered}"
        # Its page has room for only 40 letters.
        agent = "\u200b".join(re.findall(".{1,12}(?:[-/_ ]|$)|.{12}", row["agent"]))
        split = row["split"].replace("_", " ")
        return {"split": split, "agent": f"{fixed(row['rank'], 0)}. {agent}", "result": result}

    return bounded_table("leaderboard", rows, cells, "bandwatch exam score", len(rows))


def _cell(value: str | float | None) -> str | int:
    if value is None:
        return MISSING
    if isinstance(value, int):
        return value
    if not isinstance(value, str):
        return number(value)
    # The UI does not break a long word, which would push every other column out of sight.
    return _LONG_WORD.sub(lambda word: "\u200b".join(wrap(word[0], _WORD_PIECE)), shorten(value, _CELL_WIDTH))
