"""Chooses the months that corrections are learnt from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

import pandas as pd

from pipelines.common.months import add_months
from pipelines.store.results import Results
from scoring.planning.corrections import KIND, MONTHS_LEARNT_FROM, MONTHS_NEEDED, corrections_table
from scoring.schema.own_rules import scored_alike
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.selection import in_scope, scopes_in
from scoring.schema.tables import conform, stack


def group_by_lead(rules: Mapping[str, Rules]) -> list[list[str]]:
    """The months in which every agent was scored at the same lead, and which so share their history."""
    alike = defaultdict(list)
    for month, scored_with in rules.items():
        alike[scored_with.leads_scored].append(month)
    return list(alike.values())


def learn_corrections(
    months: Collection[str], rules: Mapping[str, Rules], read_errors: Callable[[list[str]], pd.DataFrame]
) -> pd.DataFrame:
    """The months' corrections at each lead. `rules` has every scored month."""
    learnt = []
    for alike in group_by_lead(rules):
        if not (wanted := [month for month in alike if month in months]):
            continue
        since = add_months(wanted[0], -MONTHS_NEEDED)
        earlier = [month for month in rules if since < month < wanted[-1] and month not in wanted]
        own = read_errors(wanted)
        errors = stack("errors", [own, scored_alike(read_errors(earlier), rules, rules[wanted[0]])])
        for scope in scopes_in(own):
            if with_errors := sorted(in_scope(own, scope)["month"].unique()):
                table = corrections_table(in_scope(errors, scope), with_errors)
                learnt.append(conform("corrections", table.assign(lead=scope.lead)))
    return stack("corrections", learnt).sort_values("month", kind="stable", ignore_index=True)


def errors_to_learn_from(
    store: Results, first: str, last: str, of_files: Mapping[Scope, pd.DataFrame]
) -> dict[Scope, pd.DataFrame]:
    """The `errors` table of each lead, for bands that were issued in the months `first` to `last`.

    Of a series' month that is both stored and in the files, the fuller one counts.
    """
    rules = {month: each for month, each in store.rules().items() if month < last}
    months = list(rules)[max(sum(month < first for month in rules) - MONTHS_LEARNT_FROM, 0) :]
    errors = dict(of_files)
    for scope in scopes_in(store.read("scopes", months).query("label.isna()")):
        stored = conform("errors", store.read("errors", months, scope=scope))
        stored = scored_alike(stored, rules, rules[max(rules)]) if rules else stored
        both = stack("errors", [stored, errors.get(scope, conform("errors"))])
        if len(both) > len(stored) > 0:
            both = both.sort_values("periods", kind="stable")
            both = both.drop_duplicates(["month", *KIND, "lead_range"], keep="last")
        errors[scope] = both
    return errors
