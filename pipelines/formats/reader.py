"""Users' files to frames with the canonical columns."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pipelines.formats.merging import apply_in_order
from pipelines.formats.options import ReadingOptions
from scoring.sources import SOURCES


def read_files(paths: Sequence[Path], options: ReadingOptions) -> dict[str, pd.DataFrame]:
    """The rows of each source that some file holds, by source name."""
    found: dict[str, list[pd.DataFrame]] = {}
    for path in paths:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
        for source in SOURCES.values():
            if set(source.required) <= set(table):
                frame = table.reindex(columns=list(source.columns))
                for name, kind in source.columns.items():
                    if kind == "time":
                        times = pd.to_datetime(frame[name], utc=True, format="ISO8601")
                        frame[name] = times.dt.as_unit("us")
                    else:
                        frame[name] = frame[name].astype("str" if kind == "text" else float)
                found.setdefault(source.name, []).append(frame)
    return {name: apply_in_order(SOURCES[name], frames) for name, frames in found.items()}
