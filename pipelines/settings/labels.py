"""Puts labels together from the settings and from rows, with mistakes in the user's terms."""

from collections.abc import Sequence

import pandas as pd

from pipelines.common.errors import UsageError
from pipelines.settings.model import Settings
from scoring.schema.labels import Labels, listed_labels


def gather_labels(settings: Settings, rows: pd.DataFrame | None, group_by: Sequence[str] = ()) -> Labels:
    """`rows` has `series` and a column per label. Each of `group_by` must be one that can be grouped by."""
    try:
        labels = Labels(settings.series) if rows is None else Labels(settings.series, listed_labels(rows))
        labels.check(group_by)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return labels
