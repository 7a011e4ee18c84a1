"""A table's fields, put together as rows of the source tables."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.formats.fields import Fields
from pipelines.formats.layouts.base import Bands, Layout
from pipelines.formats.limits import check_rows
from pipelines.formats.options import ReadingOptions
from pipelines.formats.rows import no_such_column
from pipelines.formats.table import listed
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, Source

_WAYS_TO_SUPPLY = {
    "agent": "--agent NAME",
    "series": "--series NAME or --map series=COLUMN",
    "target_pct": "--target-pct PERCENT, the coverage that the bands promise",
    "low": "--map low=COLUMN, or --below-pct 0 for an upper bound",
    "event": "--map event=COLUMN, or event=A+B to join columns",
}
# The column that shows a table to hold a source, and the forecasts beside which a truth may be written.
_VALUE = {DEMAND.name: "actual", PROBABILITIES.name: "probability", OUTCOMES.name: "outcome"}
_FORECASTS_OF = {DEMAND.name: BANDS.name, OUTCOMES.name: PROBABILITIES.name}


def _bands(layout: Layout, fields: Fields, options: ReadingOptions) -> list[Bands]:
    chosen_by_user = (
        "high" in fields.columns and "high" in dict(options.maps) and "high" not in layout.aliases
    )
    if layout.bands and not chosen_by_user and (bands := layout.bands(fields)):
        return bands
    # A tool's point forecast without its bounds is a band with columns missing, not a file of actuals.
    signs = {"low", "high"} | ({"point"} & layout.aliases.keys())
    return [Bands({})] if signs & fields.columns.keys() else []


def _held_sources(fields: Fields, bands: list[Bands]) -> list[Source]:
    held = [BANDS] if bands else []
    others = [source for source in (DEMAND, PROBABILITIES, OUTCOMES) if _VALUE[source.name] in fields.columns]
    if (bands or DEMAND in others) and "event" not in fields.columns:
        # Without events, a column such as `outcome` beside demand is someone's remark.
        return held + [source for source in others if source is DEMAND]
    return held + others


def _ask_for_missing(
    fields: Fields, sources: list[Source], bands: list[Bands], options: ReadingOptions
) -> None:
    known = fields.columns.keys() | options.given.keys()
    if "below_pct" in fields.columns or options.given.get("below_pct") == 0:
        known.add("low")
    missing: dict[str, None] = {}
    for source in sources:
        for part in bands if source is BANDS else [Bands({})]:
            missing |= dict.fromkeys(n for n in source.required if n not in known and n not in part.values)
    names = fields.table.header.names
    for name, wanted in options.maps:
        if name in missing:
            raise no_such_column(f"{fields.table.label}: --map {name}", wanted, names)
    if missing:
        asks = [f"\n  {name}: give {_WAYS_TO_SUPPLY.get(name, f'--map {name}=COLUMN')}" for name in missing]
        raise UsageError(
            f"{fields.table.label} has the columns {listed(filter(None, names))}, but lacks{''.join(asks)}"
        )


def _rows(source: Source, fields: Fields, part: Bands) -> pa.Table:
    length = len(fields.table if part.rows is None else part.rows)

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name not in part.values:
            return fields[name] if part.rows is None else fields[name].take(part.rows)
        value: Any = part.values[name]
        if isinstance(value, np.ndarray):
            return pa.array(value, kind, from_pandas=True)
        return pa.repeat(pa.scalar(value, kind), length)

    schema = source.schema
    return pa.table([column(field.name, field.type) for field in schema], schema=schema)


def _distinct_truths(rows: pa.Table, value: str) -> pa.Table:
    """A truth beside forecasts is repeated for each of them, and is empty where it is not known yet."""
    known = rows.filter(pc.is_valid(rows[value]))
    return known.group_by(rows.column_names, use_threads=False).aggregate([]).select(rows.column_names)


def assemble(layout: Layout, fields: Fields, options: ReadingOptions) -> dict[str, pa.Table]:
    """The rows of each source that the table holds, by source name."""
    bands = _bands(layout, fields, options)
    sources = _held_sources(fields, bands)
    _ask_for_missing(fields, sources, bands, options)
    check_rows(fields.table.label, sum(len(fields.table if b.rows is None else b.rows) for b in bands))
    found = {
        source.name: pa.concat_tables(
            _rows(source, fields, part) for part in (bands if source is BANDS else [Bands({})])
        )
        for source in sources
    }
    for truth, forecasts in _FORECASTS_OF.items():
        if truth in found and forecasts in found:
            found[truth] = _distinct_truths(found[truth], _VALUE[truth])
    return found
