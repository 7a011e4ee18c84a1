"""Finds a scope's rows: the main scope's in a table itself, and all others' in its twin."""

import pandas as pd

from scoring.schema.columns import SCOPE, SCOPED
from scoring.schema.scope import MAIN, UNLABELLED, Scope, same_lead
from scoring.schema.tables import Tables, conform


def table_name(name: str, scope: Scope) -> str:
    """The table that holds a scope's rows."""
    return name if scope == MAIN else SCOPED + name


def scopes_in(scopes: pd.DataFrame) -> list[Scope]:
    """The main scope, and those that a `scopes` table lists."""
    rows = scopes[SCOPE].drop_duplicates().to_numpy(object, na_value=None)
    return [MAIN, *(Scope(*row) for row in rows)]


def in_scope(tables: Tables, name: str, scope: Scope) -> pd.DataFrame:
    """One scope's rows of a table, with the same columns in every scope."""
    frame = tables.get(table_name(name, scope))
    if frame is not None and scope != MAIN:
        for column, value in zip(SCOPE, scope, strict=True):
            frame = frame[frame[column].isna() if value is None else frame[column] == value]
    return conform(name, frame)


def scoped_view(tables: Tables, name: str, lead: str | None, by: str | None) -> pd.DataFrame:
    """A table's rows at a lead and for each group of a label, with their scope. With neither: the table."""
    if lead is None and by is None:
        return tables[name]
    rows = tables.get(SCOPED + name, conform(SCOPED + name))
    spellings = [each for each in rows["lead"].dropna().unique() if lead and same_lead(each, lead)]
    at_lead = rows["lead"].isin(spellings) if lead else rows["lead"].isna()
    rows = rows[at_lead & (rows["label"] == by if by else rows["label"].isna())]
    order = rows.assign(last=rows["group"] == UNLABELLED).sort_values(
        ["month", "last", "group"], kind="stable"
    )
    return rows.loc[order.index].reset_index(drop=True)
