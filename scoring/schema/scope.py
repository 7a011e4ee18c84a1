"""A scope, which is the lead time and the series that a result is about, and picking the rows of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.schema.periods import lead_key

# The group of the series that lack a label.
UNLABELLED = "(unlabelled)"


class Scope(NamedTuple):
    """Results have the same tables in every scope."""

    lead: str | None = None  # one of the `leads` setting, as written there; None for `min_lead`
    label: str | None = None  # one of the `group_by` setting, such as `team`; None for all series
    group: str | None = None  # that label's value, such as `storage`


MAIN = Scope()
# The columns that say a row's scope.
SCOPE = list(Scope._fields)


def same_lead(one: str, other: str) -> bool:
    """Whether they score the same bands. Raises ValueError if either is not a duration."""
    return lead_key(one) == lead_key(other)


def choose_scopes(scored: Sequence[Scope], lead: str | None, by: str | None) -> list[Scope]:
    """The scopes that `--lead` and `--by` mean: one, or one per group. Raises ValueError if not scored."""
    leads = list(dict.fromkeys(scope.lead for scope in scored if scope.lead))
    labels = list(dict.fromkeys(scope.label for scope in scored if scope.label))
    spelled = next((each for each in leads if lead and same_lead(each, lead)), None)
    if (lead and not spelled) or (by and by not in labels):
        asked, setting, known = (lead, "leads", leads) if lead and not spelled else (by, "group_by", labels)
        raise ValueError(
            f"{asked!r} was not scored: {setting} was {', '.join(known) or 'not set'}. "
            f"Add it to {setting} under [scoring], then score the month again with `bandwatch run`."
        )
    return [scope for scope in scored if (scope.lead, scope.label) == (spelled, by)]


def scopes_in(rows: pd.DataFrame) -> list[Scope]:
    """The main scope, and then the others that have rows."""
    found = rows[SCOPE].drop_duplicates().to_numpy(object, na_value=None)
    return list(dict.fromkeys([MAIN, *(Scope(*row) for row in found)]))


def in_scope(rows: pd.DataFrame, scope: Scope | None = MAIN) -> pd.DataFrame:
    """One scope's rows, or with None all. A table without scopes belongs to the main one."""
    if scope is None or "lead" not in rows:
        return rows if scope in (None, MAIN) else rows[:0]
    wanted = np.ones(len(rows), bool)
    for column, value in zip(SCOPE, scope, strict=True):
        wanted &= pd.isna(rows[column].array) if value is None else rows[column].array == value
    return rows if wanted.all() else rows.take(np.flatnonzero(wanted)).reset_index(drop=True)


def in_other_scopes(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of every scope but the main one."""
    return rows[rows["lead"].notna() | rows["label"].notna()].reset_index(drop=True)


def without_scope(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows without the columns that say their scope, as users see the main scope's."""
    return rows.drop(columns=SCOPE) if "lead" in rows else rows


def select_rows(rows: pd.DataFrame, lead: str | None, by: str | None) -> pd.DataFrame:
    """The rows at a lead and for each group of a label. With neither, the main scope's as users see them."""
    if lead is None and by is None:
        return without_scope(in_scope(rows))
    spellings = [each for each in rows["lead"].dropna().unique() if lead and same_lead(each, lead)]
    at_lead = rows["lead"].isin(spellings) if lead else rows["lead"].isna()
    rows = rows[at_lead & (rows["label"] == by if by else rows["label"].isna())]
    rows = rows.assign(last=rows["group"] == UNLABELLED)
    return rows.sort_values(["month", "last", "group"], ignore_index=True).drop(columns="last")
