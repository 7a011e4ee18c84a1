"""The canonical columns of the four source tables."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

ColumnType = Literal["text", "time", "number"]
ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "time": pa.timestamp("us", tz="UTC"),
    "number": pa.float64(),
}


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


BANDS = Source(
    "forecast_bands",
    {
        "agent": "text",
        "series": "text",
        "period": "time",
        "target_pct": "number",
        "below_pct": "number",
        "issued_at": "time",
        "low": "number",
        "high": "number",
        "point": "number",
    },
    optional=("below_pct", "issued_at", "point"),
    # In the key, an empty below_pct stands for its default: see scoring.schema.levels.
    key=("agent", "series", "period", "target_pct", "below_pct", "issued_at"),
)
DEMAND = Source(
    "realised_demand",
    {"series": "text", "period": "time", "recorded_at": "time", "actual": "number", "capacity": "number"},
    # An actual at or above `capacity` means "at least this much".
    optional=("recorded_at", "capacity"),
    key=("series", "period", "recorded_at"),
)
PROBABILITIES = Source(
    "forecast_probabilities",
    {"agent": "text", "event": "text", "period": "time", "issued_at": "time", "probability": "number"},
    optional=("issued_at",),
    key=("agent", "event", "issued_at"),
)
OUTCOMES = Source("realised_outcomes", {"event": "text", "outcome": "number"}, optional=(), key=("event",))

SOURCES = {source.name: source for source in (BANDS, DEMAND, PROBABILITIES, OUTCOMES)}
# Not among `SOURCES`: labels have no period, and are kept with a month's results, not with its rows.
LABELS = Source("series_labels", dict.fromkeys(["series", "label", "value"], "text"), (), ("series", "label"))
