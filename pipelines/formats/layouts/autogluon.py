"""AutoGluon, Chronos and GluonTS: a column for each quantile, named `0.1` to `0.9`."""

import re
import unicodedata

from pipelines.formats.layouts.base import Layout
from pipelines.formats.layouts.quantiles import bands_from_columns
from pipelines.formats.table import Header

_SHARE = re.compile(r"0?\.\d+|\d(\.\d+)?[eE]-0*[1-9]")


def _quantiles(header: Header) -> dict[str, float]:
    # A spreadsheet takes these names for numbers, and saves them with its own decimal mark.
    plain = {name: unicodedata.normalize("NFKC", name).replace(",", ".") for name in header.names}
    return {name: 100 * float(text) for name, text in plain.items() if _SHARE.fullmatch(text)}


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
