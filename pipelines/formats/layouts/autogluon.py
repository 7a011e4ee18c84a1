"""AutoGluon, Chronos and GluonTS: a column for each quantile, named `0.1` to `0.9`."""

import re

from pipelines.formats.layouts.base import Layout
from pipelines.formats.layouts.quantiles import bands_from_columns
from pipelines.formats.table import Header


def _quantiles(header: Header) -> dict[str, float]:
    # A spreadsheet takes these names for numbers, and saves them with its own decimal mark.
    names = [name for name in header.names if re.fullmatch(r"0?[.,]\d+", name)]
    return {name: 100 * float(name.replace(",", ".")) for name in names}


LAYOUT = Layout(
    "AutoGluon",
    fits=lambda header: bool(_quantiles(header)) or header.has("item_id", "target"),
    aliases={
        "series": ("item_id", "id"),
        "period": ("timestamp",),
        "point": ("mean", "predictions"),
        "actual": ("target",),
    },
    bands=lambda fields: bands_from_columns(fields, _quantiles(fields.table.header)),
    quantity="target_name",
)
