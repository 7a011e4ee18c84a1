"""Picks the rows of some scopes from a result table."""

import numpy as np
import pandas as pd

from scoring.schema.columns import SCOPE
from scoring.schema.scope import MAIN, UNLABELLED, Scope, same_lead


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
