"""Keeps corrections and costs in the store, and finds the errors that bands are corrected from.

Each is a transaction of its own within the month's, so that its failure does not undo the verdicts.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from pipelines.store.planning import Results
from pipelines.store.revisions import (
    current_revisions,
    current_rules,
    read_table,
    stored_names,
    write_tables,
)
from pipelines.store.sql_tables import replace_sql_rows
from pipelines.store.store import ResultsStore
from scoring.planning.corrections import KIND, MONTHS_LEARNT_FROM
from scoring.planning.costs import cost_totals_table, costs_table
from scoring.schema.scope import Scope
from scoring.schema.scoped import scopes_in
from scoring.schema.series import SeriesSettings
from scoring.schema.tables import conform, stack


def has_corrections(store: ResultsStore, month: str) -> bool:
    with store.database.reading() as connection:
        return "corrections" in stored_names(connection, month, current_revisions(connection)[month])


def keep_corrections(store: ResultsStore, month: str) -> None:
    """Learn those of the month and of the latest one, unless they are kept. The latest's go to SQL.

    The months between are learnt when they are read, so that scoring an old month again stays cheap.
    """
    with store.database.transaction(lock="publish") as connection:
        current = current_revisions(connection)

        def kept(name: str, months: Sequence[str] | None, *_: object) -> pd.DataFrame:
            return read_table(connection, name, {each: current[each] for each in months or ()}, None)

        for each in sorted({month, max(current)}):
            if "corrections" in stored_names(connection, each, current[each]):
                continue
            rules = current_rules(connection, until=each)
            learnt = Results(kept, rules.copy).corrections([each])
            write_tables(connection, each, current[each], {"corrections": learnt})
            if each == max(current):
                replace_sql_rows(connection, "corrections", learnt, current[each])


def keep_costs(store: ResultsStore, month: str, series: Sequence[SeriesSettings]) -> None:
    """Write the month's costs to SQL, at today's prices."""
    with store.database.transaction(lock="publish") as connection:
        revision = current_revisions(connection)[month]
        costs = costs_table(read_table(connection, "slices", {month: revision}, None), series)
        replace_sql_rows(connection, "costs", costs, revision, month)
        replace_sql_rows(connection, "cost_totals", cost_totals_table(costs), revision, month)


def errors_to_learn_from(
    store: ResultsStore, first: str, last: str, of_files: Mapping[Scope, pd.DataFrame]
) -> dict[Scope, pd.DataFrame]:
    """The `errors` table of each lead, for bands that were issued in the months `first` to `last`.

    Of a series' month that is both stored and in the files, the fuller one counts.
    """
    rules = {month: each for month, each in store.rules().items() if month < last}
    months = [month for month in rules if rules[month].leads_scored == rules[max(rules)].leads_scored]
    months = months[max(sum(month < first for month in months) - MONTHS_LEARNT_FROM, 0) :]
    errors = dict(of_files)
    for scope in scopes_in(store.read("scopes", months).query("label.isna()")):
        stored = conform("errors", store.read("errors", months, scope=scope))
        both = stack("errors", [stored, errors.get(scope, conform("errors"))])
        if len(both) > len(stored) > 0:
            both = both.sort_values("periods", kind="stable")
            both = both.drop_duplicates(["month", *KIND, "lead_range"], keep="last")
        errors[scope] = both
    return errors
