"""Apply files in order: a later file's rows replace an earlier file's rows of the same key."""

import numpy as np
import pandas as pd

from scoring.schema.levels import complete_levels
from scoring.schema.sources import BANDS, Source


def apply_in_order(source: Source, frames: list[pd.DataFrame]) -> pd.DataFrame:
    """One frame from each file's frame. Rows that share a key within one file all stay."""
    rows = pd.concat(frames, ignore_index=True)
    if len(frames) == 1:
        return rows
    keys = rows[list(source.key)]
    if source is BANDS:
        keys["target_pct"], keys["below_pct"] = complete_levels(keys["target_pct"], keys["below_pct"])
    file_number = pd.Series(np.repeat(np.arange(len(frames)), [len(frame) for frame in frames]))
    last_file = file_number.groupby([keys[name] for name in keys], dropna=False, sort=False).transform("max")
    return rows[file_number == last_file].reset_index(drop=True)
