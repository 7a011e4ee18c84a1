"""A notebook's frame as a source table: checked, typed, and with its times in UTC."""

import pandas as pd
import pyarrow as pa

from scoring.schema.sources import ColumnType, Source

_ENDS_WITH_AN_OFFSET = r"\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"


def source_table(source: Source, frame: pd.DataFrame | None, timezone: str) -> pa.Table:
    """Raises ValueError, naming the column, if one is missing or cannot be read."""
    if frame is None:
        return source.schema.empty_table()
    # `low` may be empty for an upper bound, and so may be left out.
    missing = [
        name for name in source.required if name not in frame and (name != "low" or "below_pct" not in frame)
    ]
    if missing:
        raise ValueError(
            f"{source.name} needs the column {missing[0]!r}; it has {', '.join(map(str, frame))}"
        )
    columns = []
    for name, kind in source.columns.items():
        arrow_type = source.schema.field(name).type
        try:
            values = pa.array(_read(frame[name], kind, timezone)) if name in frame else pa.nulls(len(frame))
        except (ValueError, TypeError) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"{source.name} has a value in {name!r} that is not a {kind}: {cause}") from None
        columns.append(values.cast(arrow_type, safe=False))
    table = pa.table(columns, schema=source.schema)
    if "period" in source.columns and table["period"].null_count:
        raise ValueError(f"{source.name} has {table['period'].null_count} rows without a period")
    return table


def _read(column: pd.Series, kind: ColumnType, timezone: str) -> pd.Series:
    if kind == "text":
        return column.astype("str")
    if kind == "number":
        return pd.to_numeric(column).astype(float)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column
    if pd.api.types.is_datetime64_dtype(column):
        return column.dt.tz_localize(timezone)
    if pd.api.types.is_numeric_dtype(column) and column.notna().any():
        raise ValueError("numbers have no unit of time; convert them with pandas.to_datetime")
    text = column.astype("str").reset_index(drop=True)
    zoned = text.str.contains(_ENDS_WITH_AN_OFFSET)
    local = pd.to_datetime(text[~zoned], format="ISO8601").dt.tz_localize(timezone).dt.tz_convert("UTC")
    parts = [pd.to_datetime(text[zoned], format="ISO8601", utc=True), local]
    return pd.concat(part.dt.as_unit("us") for part in parts).sort_index()
