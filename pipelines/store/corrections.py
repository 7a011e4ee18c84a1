"""Finds the errors that bands are corrected from."""

from collections.abc import Mapping

import pandas as pd

from pipelines.store.store import ResultsStore
from scoring.planning.corrections import KIND, MONTHS_LEARNT_FROM
from scoring.schema.scope import Scope
from scoring.schema.scoped import scopes_in
from scoring.schema.tables import conform, stack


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
