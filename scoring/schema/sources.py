"""The canonical columns of the four source tables, and how many different values a month may have in them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

ColumnType = Literal["text", "time", "number"]
ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "time": pa.timestamp("us", tz="UTC"),
    "number": pa.float64(),
}
_TEXTS, _TIMES = ("agent", "series", "event", "label", "value"), ("period", "issued_at", "recorded_at")
# More is mostly a column that holds the wrong thing.
MOST_VALUES = {"agent": 20_000, "series": 1_000_000, "target_pct": 200, "below_pct": 200}


@dataclass(frozen=True)
class Source:
    """A source table. A later file's rows replace an earlier file's rows of the same `key`."""

    name: str
    columns: dict[str, ColumnType]
    optional: tuple[str, ...]
    key: tuple[str, ...]

    @property
    def required(self) -> list[str]:
        return [name for name in self.columns if name not in self.optional]

    @property
    def schema(self) -> pa.Schema:
        """Every column, optional ones too. Text columns may also travel dictionary-coded."""
        return pa.schema({name: ARROW_TYPES[kind] for name, kind in self.columns.items()})

    def stack(self, chunks: Iterable[pa.Table]) -> pa.Table:
        return pa.concat_tables(chunk.cast(self.schema) for chunk in (self.schema.empty_table(), *chunks))


def _typed(*names: str) -> dict[str, ColumnType]:
    """A column has the same type in every source."""
    return {name: "text" if name in _TEXTS else "time" if name in _TIMES else "number" for name in names}


BANDS = Source(
    "forecast_bands",
    _typed("agent", "series", "period", "target_pct", "below_pct", "issued_at", "low", "high", "point"),
    optional=("below_pct", "issued_at", "point"),
    # In the key, an empty below_pct stands for its default: see scoring.schema.levels.
    key=("agent", "series", "period", "target_pct", "below_pct", "issued_at"),
)
DEMAND = Source(
    "realised_demand",
    _typed("series", "period", "recorded_at", "actual", "capacity"),
    # An actual at or above `capacity` means "at least this much".
    optional=("recorded_at", "capacity"),
    key=("series", "period", "recorded_at"),
)
PROBABILITIES = Source(
    "forecast_probabilities",
    _typed("agent", "event", "period", "issued_at", "probability"),
    optional=("issued_at",),
    key=("agent", "event", "issued_at"),
)
OUTCOMES = Source("realised_outcomes", _typed("event", "outcome"), optional=(), key=("event",))

SOURCES = {source.name: source for source in (BANDS, DEMAND, PROBABILITIES, OUTCOMES)}
# Not among `SOURCES`: labels have no period, and are kept with a month's results, not with its rows.
LABELS = Source("series_labels", _typed("series", "label", "value"), (), ("series", "label"))


class TooManyError(ValueError):
    """A column has more different values than a month may."""


class Census:
    """Counts a month's bands as they are read, so that too many are refused before the rest has come."""

    def __init__(self, month: str) -> None:
        self._month = month
        self._seen: dict[str, pa.Array] = {}

    def add(self, bands: pa.Table) -> None:
        for name, most in MOST_VALUES.items():
            values = pc.unique(bands[name]).drop_null()
            if pa.types.is_dictionary(values.type):
                values = values.dictionary_decode()
            if name == "target_pct":
                # The others are no levels: their rows are counted as invalid.
                values = values.filter(pc.and_(pc.greater(values, 1), pc.less_equal(values, 100)))
            self._seen[name] = pc.unique(pa.chunked_array([self._seen.get(name, values[:0]), values]))
            if len(self._seen[name]) > most:
                examples = " and ".join(repr(value)[:40] for value in self._seen[name][-2:].to_pylist())
                raise TooManyError(
                    f"The bands of {self._month} have over {most:,} different values of {name}, such as "
                    f"{examples}, and that is the limit. Check that the column holds what it should. If it "
                    "does, score the bands in parts, each with its own settings file."
                )
