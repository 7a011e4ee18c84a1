"""Finds a source's columns among those that a query returns, and says how to mend one that is wrong."""

from collections.abc import Sequence

import pyarrow as pa

from pipelines.common.errors import BandwatchError
from pipelines.inputs.warehouse.queries import Query
from scoring.schema.conversion import WrongValueError, typed_table

_EXPECTED = {"text": "text", "number": "a number", "time": "a date or a time (as text: 2026-03-01 14:00)"}


def match_columns(query: Query, names: Sequence[str]) -> dict[str, int]:
    """The position of each of the source's columns among `names`, in any letter case."""
    folded = [name.lower() for name in names]
    if missing := [name for name in query.source.required if name not in folded]:
        raise BandwatchError(
            f"No column {', '.join(missing)} in {query.origin}, which has {', '.join(names)}. {query.advice}"
        )
    if repeated := [name for name in query.source.columns if folded.count(name) > 1]:
        raise BandwatchError(f"Two columns are named {repeated[0]} in {query.origin}. {query.advice}")
    return {name: folded.index(name) for name in query.source.columns if name in folded}


def to_canonical(batch: pa.RecordBatch, query: Query, timezone: str) -> pa.Table:
    """The batch with exactly the source's schema."""
    try:
        return typed_table(query.source, {name: batch[name] for name in batch.schema.names}, timezone)
    except WrongValueError as error:
        raise BandwatchError(
            f"The column {error.column} in {query.origin} holds {error.found}, which is not "
            f"{_EXPECTED[query.source.columns[error.column]]}. {query.advice}"
        ) from None
