"""The SELECT that reads a source: Bandwatch's own from `sql/queries`, or the user's from a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import decode_text
from pipelines.inputs.warehouse.dialects import Dialect, dialect_of
from pipelines.settings.model import WarehouseSettings
from scoring.schema.conversion import WrongValueError, typed_table
from scoring.schema.sources import BANDS, DEMAND, LABELS, OUTCOMES, PROBABILITIES, Source

# Forecasts, and what they are scored against. A warehouse holds one pair or both.
PAIRS = ((BANDS, DEMAND), (PROBABILITIES, OUTCOMES))
QUERY_SETTINGS = {
    BANDS.name: "bands_query",
    DEMAND.name: "demand_query",
    PROBABILITIES.name: "probabilities_query",
    OUTCOMES.name: "outcomes_query",
    LABELS.name: "labels_query",
}
_EXPECTED = {"text": "text", "number": "a number", "time": "a date or a time (as text: 2026-03-01 14:00)"}

# Only enough of SQL to tell a parameter or a semicolon from the same characters in quotes or a comment.
_TOKENS = r"""
    (?P<blank> \s+ | --[^\n]* | /\*.*?\*/ {comment})
    | {string} | "[^"]*" | `[^`]*`
    | (?<![:\w]):(?P<edge>(?i:start|end))\b | \w+ | .
"""
_ESCAPED_STRING = r"'(?:[^'\\]|\\.)*'"
_STANDARD = _TOKENS.format(
    comment="", string=rf"[eE]{_ESCAPED_STRING} | '[^']*' | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$"
)
_MYSQL = _TOKENS.format(comment=r"| \#[^\n]*", string=_ESCAPED_STRING)


class Column(NamedTuple):
    """A query's column: its name as SQL, and the driver's code for its type."""

    sql: str
    type_code: Any


@dataclass(frozen=True)
class Query:
    """One statement, cut at its parameters: `edges[i]`, "start" or "end", stands after `pieces[i]`."""

    source: Source
    file: Path | None
    pieces: tuple[str, ...]
    edges: tuple[str, ...]
    dialect: Dialect
    # The time whose rows are wanted, half-open and in the configured zone.
    start: datetime
    end: datetime

    @property
    def bounds(self) -> dict[str, datetime | str]:
        """The values of :start and :end. Where rows can be trimmed afterwards, they may be wider."""
        start, end = self.start, self.end
        if self.dialect.widen and self.source != LABELS:
            start, end = self.dialect.widen(start, end)
        return {"start": self.dialect.parameter(start), "end": self.dialect.parameter(end)}

    @property
    def origin(self) -> str:
        """What to call it in a message."""
        if self.file:
            return f"{QUERY_SETTINGS[self.source.name]} ({self.file})"
        return f"the table {self.source.name}"

    @property
    def advice(self) -> str:
        """What to do about a column that is missing or of the wrong type."""
        if self.file:
            return "Correct the query, with AS to rename a column and CAST to convert one."
        return f"Correct the table, or set warehouse.{QUERY_SETTINGS[self.source.name]} to your own SELECT."

    def mentions(self, table: str) -> bool:
        return any(re.search(rf"\b{table}\b", piece, re.IGNORECASE) for piece in self.pieces)

    def wrapped(self, columns: str, ending: str = "") -> Self:
        """A SELECT of `columns` from this query."""
        pieces = list(self.pieces)
        pieces[0] = f"SELECT {columns} FROM ({pieces[0]}"
        pieces[-1] += f"\n) AS source {ending}"
        return replace(self, pieces=tuple(pieces))

    def selecting(self, columns: Mapping[str, str]) -> Self:
        """A SELECT of these expressions from this query, each under its name."""
        return self.wrapped(", ".join(f"{sql} AS {name}" for name, sql in columns.items()))

    def describe(self, connection: sa.Connection) -> dict[str, Column]:
        """Ask the database, without reading a row, which of the source's columns the query has."""
        with connection.execute(self.wrapped("*", "WHERE 1 = 0").statement) as result:
            names, kinds = list(result.keys()), [column[1] for column in result.cursor.description]
        quote = connection.dialect.identifier_preparer.quote
        return {name: Column(quote(names[at]), kinds[at]) for name, at in self.find_columns(names).items()}

    def written_with(self, edges: Mapping[str, str]) -> str:
        """The statement, with this SQL in place of each parameter."""
        after = [*(edges[edge] for edge in self.edges), ""]
        return "".join(piece + edge for piece, edge in zip(self.pieces, after, strict=True))

    @property
    def statement(self) -> sa.TextClause:
        """The statement with its parameters bound. Every other colon is left to the database."""
        escaped = replace(self, pieces=tuple(piece.replace(":", r"\:") for piece in self.pieces))
        text = sa.text(escaped.written_with({edge: f":{edge}" for edge in self.edges}))
        return text.bindparams(**{edge: self.bounds[edge] for edge in self.edges})

    def find_columns(self, names: Sequence[str]) -> dict[str, int]:
        """Return the position of each of the source's columns among `names`, in any letter case."""
        folded = [name.lower() for name in names]
        if missing := [name for name in self.source.required if name not in folded]:
            problem = f"No column {', '.join(missing)} in {self.origin}, which has {', '.join(names)}."
            raise BandwatchError(f"{problem} {self.advice}")
        if repeated := [name for name in self.source.columns if folded.count(name) > 1]:
            raise BandwatchError(f"Two columns are named {repeated[0]} in {self.origin}. {self.advice}")
        return {name: folded.index(name) for name in self.source.columns if name in folded}

    def convert(self, batch: pa.RecordBatch) -> pa.Table:
        """Give the query's rows exactly the source's schema."""
        columns = {name: batch[name] for name in batch.schema.names}
        try:
            return typed_table(self.source, columns, str(self.start.tzinfo))
        except WrongValueError as error:
            raise BandwatchError(
                f"The column {error.column} in {self.origin} holds {error.found}, which is not "
                f"{_EXPECTED[self.source.columns[error.column]]}. {self.advice}"
            ) from None

    def trim(self, rows: pa.Table) -> pa.Table:
        """The converted rows whose period is from `start` to `end`."""
        start, end = (pa.scalar(edge, rows["period"].type) for edge in (self.start, self.end))
        inside = pc.and_(pc.greater_equal(rows["period"], start), pc.less(rows["period"], end))
        return rows if pc.all(inside, skip_nulls=False).as_py() else rows.filter(inside)


def query_file(settings: WarehouseSettings, source: Source) -> Path | None:
    """The user's own query for the source, if there is one."""
    return getattr(settings, QUERY_SETTINGS[source.name])


def find_query(settings: WarehouseSettings, source: Source, start: datetime, end: datetime) -> Query:
    file, dialect = query_file(settings, source), dialect_of(settings.url)
    name = f"warehouse.{QUERY_SETTINGS[source.name]} ({file})"
    pieces, edges, ended = [""], [], False
    text = _read(file, name) if file else bundled_path(f"sql/queries/{source.name}.sql").read_text("utf-8")
    tokens = _MYSQL if dialect.name == "mysql" else _STANDARD
    for token in re.finditer(tokens, text, re.VERBOSE | re.DOTALL):
        if token[0] == ";" or (ended and token["blank"]):
            ended = True
        elif ended:
            raise UsageError(f"{name} holds more than one statement. Keep one SELECT.")
        elif token["edge"]:
            edges.append(token["edge"].lower())
            pieces.append("")
        else:
            pieces[-1] += token[0]
    missing = [f":{edge}" for edge in ("start", "end") if edge not in edges]
    if missing and "period" in source.columns:
        raise UsageError(
            f"{name} does not use {' or '.join(missing)}. Limit it to the month, without quotes, as in: "
            "WHERE period >= :start AND period < :end"
        )
    return Query(source, file, tuple(pieces), tuple(edges), dialect, start, end)


def _read(file: Path, name: str) -> str:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise UsageError(
            f"Cannot read {name}: {error.strerror}. The setting is the path of a file that holds a SELECT."
        ) from None
    text, _ = decode_text(content)
    if not text.strip() or "\0" in text:
        raise UsageError(f"{name} is empty or not text. Write one SELECT in it, as UTF-8.")
    return text
