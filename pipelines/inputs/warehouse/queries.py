"""The SELECT that reads a source: Bandwatch's own from `sql/queries`, or the user's from a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import sqlalchemy as sa

from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.text import decode_text
from pipelines.inputs.warehouse.dialects import dialect_of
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

    def describe(self, connection: sa.Connection, bounds: Mapping[str, Any]) -> dict[str, Column]:
        """Ask the database, without reading a row, which of the source's columns the query has."""
        with connection.execute(self.wrapped("*", "WHERE 1 = 0").bound_to(bounds)) as result:
            names, kinds = list(result.keys()), [column[1] for column in result.cursor.description]
        quote = connection.dialect.identifier_preparer.quote
        return {name: Column(quote(names[at]), kinds[at]) for name, at in self.find_columns(names).items()}

    def written_with(self, edges: Mapping[str, str]) -> str:
        """The statement, with this SQL in place of each parameter."""
        after = [*(edges[edge] for edge in self.edges), ""]
        return "".join(piece + edge for piece, edge in zip(self.pieces, after, strict=True))

    def bound_to(self, bounds: Mapping[str, Any]) -> sa.TextClause:
        """The statement with its parameters bound. Every other colon is left to the database."""
        escaped = replace(self, pieces=tuple(piece.replace(":", r"\:") for piece in self.pieces))
        text = sa.text(escaped.written_with({edge: f":{edge}" for edge in bounds}))
        return text.bindparams(**{edge: bounds[edge] for edge in self.edges})

    def find_columns(self, names: Sequence[str]) -> dict[str, int]:
        """Return the position of each of the source's columns among `names`, in any letter case."""
        folded = [name.lower() for name in names]
        if missing := [name for name in self.source.required if name not in folded]:
            problem = f"No column {', '.join(missing)} in {self.origin}, which has {', '.join(names)}."
            raise BandwatchError(f"{problem} {self.advice}")
        if repeated := [name for name in self.source.columns if folded.count(name) > 1]:
            raise BandwatchError(f"Two columns are named {repeated[0]} in {self.origin}. {self.advice}")
        return {name: folded.index(name) for name in self.source.columns if name in folded}

    def convert(self, batch: pa.RecordBatch, timezone: str) -> pa.Table:
        """Give the query's rows exactly the source's schema."""
        try:
            return typed_table(self.source, {name: batch[name] for name in batch.schema.names}, timezone)
        except WrongValueError as error:
            raise BandwatchError(
                f"The column {error.column} in {self.origin} holds {error.found}, which is not "
                f"{_EXPECTED[self.source.columns[error.column]]}. {self.advice}"
            ) from None


def query_file(settings: WarehouseSettings, source: Source) -> Path | None:
    """The user's own query for the source, if there is one."""
    return getattr(settings, QUERY_SETTINGS[source.name])


def find_query(settings: WarehouseSettings, source: Source) -> Query:
    file = query_file(settings, source)
    name = f"warehouse.{QUERY_SETTINGS[source.name]} ({file})"
    pieces, edges, ended = [""], [], False
    text = _read(file, name) if file else bundled_path(f"sql/queries/{source.name}.sql").read_text("utf-8")
    tokens = _MYSQL if dialect_of(settings.url).name == "mysql" else _STANDARD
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
    return Query(source, file, tuple(pieces), tuple(edges))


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
