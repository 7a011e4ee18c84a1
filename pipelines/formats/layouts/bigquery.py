"""BigQuery's `ML.FORECAST` and `AI.FORECAST`. The column that names the series is the user's own."""

import numpy as np

from pipelines.formats.fields import Fields
from pipelines.formats.layouts.base import Bands, Layout
from pipelines.formats.layouts.quantiles import DECIMALS


def _bands(fields: Fields) -> list[Bands]:
    column = fields.table.header.find("confidence_level")
    if not column or "target_pct" in fields.columns:
        return [Bands({})]
    level = fields.numbers.read(column, share=True)
    return [Bands({"target_pct": np.where(level <= 1, 100 * level, level).round(DECIMALS)})]


LAYOUT = Layout(
    "BigQuery",
    fits=lambda header: header.has("prediction_interval_upper_bound"),
    aliases={
        "series": ("time_series_id",),
        "period": ("forecast_timestamp",),
        "low": ("prediction_interval_lower_bound",),
        "high": ("prediction_interval_upper_bound",),
        "point": ("forecast_value",),
    },
    bands=_bands,
    row_keys=("confidence_level",),
)
