"""Puts labels together from the settings and from rows, with mistakes in the user's terms."""

from collections.abc import Sequence
from itertools import chain

import pandas as pd

from pipelines.common.errors import as_usage_error
from pipelines.settings.model import Settings
from scoring.schema.labels import Labels, listed_labels


def gather_labels(settings: Settings, rows: pd.DataFrame | None, group_by: Sequence[str] = ()) -> Labels:
    """`rows` has `series` and a column per label. Each of `group_by` must be one that can be grouped by."""
    if rows is not None:
        # A column's name arrives in lower case, however the settings spell the label.
        named = chain(settings.labels_in_use, group_by, *(entry.labels for entry in settings.series))
        rows = rows.rename(columns={name.lower(): name for name in named if name not in rows})
    with as_usage_error():
        labels = Labels(settings.series) if rows is None else Labels(settings.series, listed_labels(rows))
        labels.check(group_by)
    return labels
