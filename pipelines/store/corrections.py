"""Chooses the months that corrections are learnt from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

import pandas as pd

from pipelines.common.months import add_months
from scoring.planning.corrections import MONTHS_NEEDED, corrections_table
from scoring.schema.own_rules import scored_alike
from scoring.schema.rules import Rules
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
