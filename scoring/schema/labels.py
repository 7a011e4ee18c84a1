"""Labels on series, such as their team: from the `[[series]]` settings, and from a query or a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from scoring.schema.own_rules import SeriesSettings, first_matches
from scoring.schema.scope import UNLABELLED

# Each group has every table at every lead, so this bounds a run's time and the store's size.
MOST_GROUPS = 200


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels that a month has `kept` win over the settings' `entries`, and those over the `listed` ones.

    Both frames are as `listed_labels` returns them.
    """

    entries: Sequence[SeriesSettings] = ()
    listed: pd.DataFrame = field(default_factory=pd.DataFrame)
    kept: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def names(self) -> list[str]:
        return sorted({*self.listed, *self.kept, *(name for entry in self.entries for name in entry.labels)})

    def of(self, series: pd.Index) -> pd.DataFrame:
        """A row for each of some distinct series and a column per label, missing where it has none."""
        found = self.listed.reindex(index=series.rename("series"), columns=self.names).astype("str")
        for name in found:
            given = first_matches([(entry.name, entry.labels.get(name)) for entry in self.entries], series)
            found[name] = given.astype("str").fillna(found[name])
            if name in self.kept:
                found[name] = self.kept[name].reindex(series).fillna(found[name])
        return found

    def keeping(self, rows: pd.DataFrame) -> "Labels":
        """With the rows of a month's `labels` table as those that are kept."""
        return replace(self, kept=rows.pivot(index="series", columns="label", values="value"))

    def check(self, group_by: Sequence[str]) -> None:
        """Raises ValueError unless each label exists and has few enough values to group by."""
        for name in group_by:
            if name not in self.names:
                known = f"The labels are: {', '.join(self.names)}." if self.names else "There are no labels."
                raise ValueError(
                    f"Cannot group by {name!r}: no series has that label. {known} "
                    "They come from [[series]], warehouse.labels_query or a file of series and labels."
                )
            values = {entry.labels[name] for entry in self.entries if name in entry.labels}
            values.update(self.listed[name].dropna().unique() if name in self.listed else ())
            if len(values - {UNLABELLED}) > MOST_GROUPS:
                raise ValueError(
                    f"Cannot group by {name!r}: it has {len(values):,} values, and the most is "
                    f"{MOST_GROUPS}. Choose a coarser label; `show slices` has the coverage of each series."
                )


NO_LABELS = Labels()


def listed_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `series` and label columns as one for each series. Raises ValueError if they disagree."""
    if "series" not in rows or rows.columns.has_duplicates:
        raise ValueError(
            f"Labels need one column 'series' and one for each label; these have {', '.join(map(str, rows))}."
        )
    # Whole numbers with a gap among them arrive as floats, and tier 1 must not become "1.0".
    text = rows.convert_dtypes().astype("str").rename(columns=str)
    by_series = text.where(text != "").groupby("series")
    for name, values in by_series.nunique().items():
        if unclear := int((values > 1).sum()):
            series, others = values.idxmax(), f"So are {unclear - 1:,} more. " if unclear > 1 else ""
            first, second, *_ = by_series.get_group(series)[name].dropna().unique()
            raise ValueError(
                f"The series {series!r} is labelled twice: its {name} is both {first!r} and {second!r}. "
                f"{others}Give each series one value for each label."
            )
    return by_series.first()


def label_rows(labels: pd.DataFrame) -> pd.DataFrame:
    """A frame from `Labels.of` as rows of `series`, `label` and `value`, in sorted order."""
    if labels.empty:
        return pd.DataFrame(dict.fromkeys(["series", "label", "value"], pd.array([], dtype="str")))
    rows = labels.rename_axis(columns="label").stack().dropna().rename("value").reset_index()
    return rows.astype("str").sort_values(["series", "label"], ignore_index=True)
