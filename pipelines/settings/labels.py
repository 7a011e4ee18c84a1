"""Puts labels together from the settings and from rows, with mistakes in the user's terms."""

from collections.abc import Sequence

import pandas as pd

from pipelines.common.errors import UsageError
from pipelines.settings.model import Settings
from scoring.schema.labels import Labels, listed_labels


def gather_labels(settings: Settings, rows: pd.DataFrame | None, group_by: Sequence[str] = ()) -> Labels:
    """`rows` has `series` and a column per label. Each of `group_by` must be one that can be grouped by."""
    if rows is not None:
        # A column's name arrives in lower case, however the settings spell the label.
        named = [
            *settings.labels_in_use,
            *group_by,
            *(name for entry in settings.series for name in entry.labels),
        ]
        rows = rows.rename(columns={name.lower(): name for name in named if name not in rows})
    try:
        labels = Labels(settings.series) if rows is None else Labels(settings.series, listed_labels(rows))
        labels.check(group_by)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return labels
