"""Amazon Forecast's forecast and backtest exports: `p10`, `p50`, `p90` or any other quantiles."""

import re

from pipelines.formats.layouts.base import Layout
from pipelines.formats.layouts.quantiles import bands_from_columns
from pipelines.formats.table import Header


def _quantiles(header: Header) -> dict[str, float]:
    return {name: float(name[1:]) for name in header.names if re.fullmatch(r"[pP]\d\d?(\.\d+)?", name)}


LAYOUT = Layout(
    "Amazon Forecast",
    fits=lambda header: bool(_quantiles(header)) or header.has("item_id", "target_value"),
    aliases={
        "series": ("item_id",),
        "period": ("date", "timestamp"),
        "issued_at": ("backtestwindow_start_time",),
        "point": ("mean",),
        "actual": ("target_value",),
    },
    bands=lambda fields: bands_from_columns(fields, _quantiles(fields.table.header)),
)
