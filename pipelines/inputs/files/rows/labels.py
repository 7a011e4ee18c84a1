"""Series' labels, such as their team: from a file of their own, or from columns beside bands or actuals."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pipelines.inputs.files.cells.table import Header, Table
from pipelines.inputs.files.cells.text import looks_like_times, read_names
from pipelines.inputs.files.layouts.recognition import COLUMN_TYPES, mapped_columns
from pipelines.inputs.files.opening import open_tables
from pipelines.inputs.files.options import ReadingOptions


def read_labels(table: Table, series: pa.Array, columns: Sequence[str]) -> pd.DataFrame:
    """Each series with its values in `columns`, once for each way that they go together."""
    labelled = pa.table({"series": series} | {name.lower(): read_names(table, name) for name in columns})
    return labelled.group_by(labelled.column_names, use_threads=False).aggregate([]).to_pandas()


def read_label_file(path: Path, options: ReadingOptions) -> pd.DataFrame | None:
    """The labels, if the file has a row for each series, and nothing that a forecast or an actual has."""

    def series_in(header: Header) -> list[str]:
        wanted = [*(column for name, column in options.maps if name == "series"), "series"]
        return next(filter(None, (mapped_columns(header, "series", each) for each in wanted)), [])

    def needed(names: Sequence[str]) -> set[str]:
        return set(header.names) if series_in(header := Header(names)) else set()

    for table in open_tables(path, options, needed):
        series = series_in(table.header)
        columns = [name for name in table.header.named if name not in series]
        has_values = any(table.header.has(name) for name, kind in COLUMN_TYPES.items() if kind != "text")
        if series and columns and not has_values:
            labels = read_labels(table, read_names(table, *series), columns).dropna(how="all")
            is_timed = any(looks_like_times(table.column(column)) for column in columns)
            if not is_timed and 2 * labels["series"].nunique() >= len(labels) > 0:
                return labels
    return None
