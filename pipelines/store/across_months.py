"""Keeps up the stored tables that look across months, so that the order of scoring does not matter."""

from collections import defaultdict
from functools import partial

import pandas as pd
import sqlalchemy as sa

from pipelines.common.errors import DamagedMonthError
from pipelines.common.months import add_months
from pipelines.store.revisions import current_rules, read_table, write_tables
from scoring.bands.dead_meters import excuse_trends
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps
from scoring.bands.trends import History
from scoring.schema.tables import Tables


def update_from(
    connection: sa.Connection, month: str, tables: Tables, current: dict[str, int], timezone: str
) -> None:
    """The trends and gaps of `month`, whose results are now `tables`, and what follows for later months."""
    try:
        rules = current_rules(connection, until=max(current))
        # Months that were scored at other leads say nothing about each other.
        alike: dict[object, dict[str, int]] = defaultdict(dict)
        for other, revision in current.items():
            alike[rules[other].leads_scored][other] = revision
        for later in (other for other in current if month <= other < add_months(month, PRESENCE_MONTHS)):
            first = add_months(later, 1 - PRESENCE_MONTHS)
            presence = read_table(
                connection, "presence", {m: current[m] for m in current if first <= m <= later}
            )
            write_tables(
                connection,
                later,
                current[later],
                {"gaps": find_gaps(presence, later, timezone, rules[later])},
            )
        for revisions in alike.values():
            if max(revisions) >= month:
                _update_trends(connection, month, tables, revisions)
    except DamagedMonthError as error:
        if error.month <= month:
            raise
        # Its own repair will go on from there. Two damaged months must not each wait for the other.
        update_from(connection, month, tables, {m: current[m] for m in current if m < error.month}, timezone)


def _update_trends(connection: sa.Connection, month: str, tables: Tables, revisions: dict[str, int]) -> None:
    def read(name: str, other: str) -> pd.DataFrame:
        return (
            tables[name]
            if other == month and name in tables
            else read_table(connection, name, {other: revisions[other]}, None)
        )

    history = History(read_table(connection, "scorecards", revisions, None), read)
    beyond = {}
    for later in sorted(other for other in revisions if other >= month):
        if history.reaches(later, month):
            of_later = partial(read_table, connection, revisions={later: revisions[later]}, scope=None)
            excused = excuse_trends(history.trends([later]), of_later("gaps"), of_later)
            write_tables(connection, later, revisions[later], {"trends": excused})
        else:
            beyond[later] = revisions[later]
    # Only a streak can run on from that far back.
    if beyond:
        stored = read_table(connection, "trends", beyond, None)
        trends = history.with_streaks(stored)
        for later in stored.loc[trends["streak"] != stored["streak"], "month"].unique():
            write_tables(connection, later, revisions[later], {"trends": trends[trends["month"] == later]})
