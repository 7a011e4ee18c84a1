"""Hubverse forecast hubs: a row for each quantile, the model's name in the path, and truth files."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common.errors import UsageError
from pipelines.formats.fields import Fields
from pipelines.formats.layouts.base import Bands, Layout
from pipelines.formats.layouts.quantiles import DECIMALS, band_values, pair_quantiles
from pipelines.formats.table import Header, Table, listed, name_key
from pipelines.formats.text import matching, read_names

_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\d-(.+?)(\.gz|\.snappy)?\.[a-z]+(\.gz)?", re.IGNORECASE)
_NOT_TASKS = {name_key(name) for name in ("", "value", "output_type_id", "horizon")}


def _of_output_types(table: Table, types: str) -> Table:
    column = table.header.find("output_type")
    if not column:
        return table
    wanted = matching(read_names(table, column).fill_null(""), f"(?i){types}")
    return table if wanted.all() else table.keep(wanted).noting("without other output types")


def _quantiles_with_model(table: Table) -> Table:
    table = _of_output_types(table, "quantile")
    if table.header.find("model_id", "agent"):
        return table
    path = table.path.absolute()
    if path.parent.parent.name == "model-output":
        model = path.parent.name
    elif named := _FILE_NAME.fullmatch(path.name):
        model = named[1]
    else:
        return table
    return table.with_column("agent", pa.repeat(model, len(table))).noting("agent from the path")


def _refuse_mixed_tasks(table: Table, keys: pd.DataFrame) -> None:
    """Rows that differ only in a column such as `age_group` are different forecasts, not conflicts."""
    repeats = keys.duplicated().sum()
    for name in [name for name in table.header.names if name_key(name) not in _NOT_TASKS]:
        values = read_names(table, name).fill_null("")
        tasks = values.unique().to_pylist()
        # A column that is different in every row is an index.
        if len(tasks) < len(table) and keys.assign(task=values.to_pandas()).duplicated().sum() < repeats:
            raise UsageError(
                f"{table.label} has a forecast for each {name}: {listed(tasks)}. Pick one with "
                f"--where {name}=VALUE, or keep them apart with --map series=location+{name}."
            )


def _bands(fields: Fields) -> list[Bands]:
    table = fields.table
    level_column, value_column = (str(table.header.find(name)) for name in ("output_type_id", "value"))
    levels = (100 * fields.numbers.read(level_column, share=True)).round(DECIMALS)
    table.refuse(level_column, ~((levels >= 0) & (levels <= 100)), "is not a quantile from 0 to 1.")
    keys = pa.table({name: fields[name] for name in ("agent", "series", "period", "issued_at")}).to_pandas()
    forecast = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    quantiles, quantile = np.unique(levels, return_inverse=True)
    cell = pd.Series(forecast * len(quantiles) + quantile)
    # A repeated quantile starts another copy of its forecast, for scoring to count.
    copy = cell.groupby(cell).cumcount().to_numpy()
    if copy.any():
        _refuse_mixed_tasks(table, cell.to_frame())
    _, rows, line = np.unique(copy * len(table) + forecast, return_index=True, return_inverse=True)
    grid, stated = np.full((len(rows), len(quantiles)), np.nan), np.zeros((len(rows), len(quantiles)), bool)
    grid[line, quantile], stated[line, quantile] = fields.numbers.read(value_column), True
    grid = np.where(stated, grid, grid[forecast[rows]])

    bands = []
    for low, high in pair_quantiles(quantiles.tolist()):
        has = stated[:, (quantiles == low) | (quantiles == high)].any(axis=1)
        values = dict(zip(quantiles.tolist(), grid[has].T, strict=True))
        bands.append(Bands(band_values(low, high, values), rows[has]))
    return bands or [Bands({"target_pct": None, "low": None, "high": None}, rows[:0])]


def _is_truth(header: Header) -> bool:
    plain = header.has("location", "value") and not header.find("output_type", "quantile", "type")
    return plain or bool(header.find("oracle_value", "observation"))


LAYOUT = Layout(
    "hubverse",
    fits=lambda header: header.has("output_type", "output_type_id", "value"),
    aliases={
        "agent": ("model_id",),
        "series": ("location",),
        "period": ("target_end_date", "target_date"),
        "issued_at": ("reference_date", "origin_date", "forecast_date"),
    },
    bands=_bands,
    prepare=_quantiles_with_model,
    row_keys=("output_type_id",),
    quantity="target",
)
TRUTH_LAYOUT = Layout(
    "hubverse truth",
    fits=_is_truth,
    aliases={
        "series": ("location",),
        "period": ("target_end_date", "target_date", "date"),
        "recorded_at": ("as_of",),
        "actual": ("oracle_value", "observation", "value"),
    },
    # For `pmf` and `cdf`, the oracle's value is a 0 or 1 and not the quantity.
    prepare=lambda table: _of_output_types(table, "quantile|mean|median|sample|"),
    row_keys=("output_type",),
    quantity="target",
)
