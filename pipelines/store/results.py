"""The one way to read a table of results, whether the months are stored or were scored from files."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from pipelines.common.months import add_months
from pipelines.store.parquet import Where, as_arrow, filter_rows
from scoring.planning.corrections import KIND, MONTHS_LEARNT_FROM, MONTHS_NEEDED, corrections_table
from scoring.planning.costs import costs_table
from scoring.schema.columns import AGENT_LEVEL, SCOPE, columns_of
from scoring.schema.own_rules import SeriesSettings, scored_alike
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope, in_scope, scopes_in
from scoring.schema.tables import Tables, conform, stack

Months = Sequence[str] | None


class Results(ABC):
    """Some scored months. `prices` are the `[[series]]` settings."""

    prices: Sequence[SeriesSettings] = ()

    @abstractmethod
    def rules(self) -> dict[str, Rules]:
        """The `[scoring]` settings that each month was last scored with, oldest month first."""

    @abstractmethod
    def _table(self, name: str, months: Months, where: Where, **options: Any) -> pd.DataFrame:
        """A table's rows as they are held. The options are `revision` and `columns`."""

    def read(
        self,
        name: str,
        months: Months = None,
        agent: str | None = None,
        revision: int | None = None,
        scope: Scope | None = MAIN,
        columns: Sequence[str] = (),
        where: Where | None = None,
    ) -> pd.DataFrame:
        """A table's rows in one scope, or with None in all, and by default of each month's current revision.

        Costs are at today's prices, and their `where` is of slices. `columns` lets a store skip the others.
        """
        if "lead" not in columns_of(name) or name == "scopes":
            months, scope = months if scope in (None, MAIN) else [], None
        wanted = (scope._asdict() if scope else {}) | dict(where or {})
        wanted |= {} if agent is None else {"agent": agent}
        read = partial(self._table, months=months, revision=revision)
        if name == "costs":
            return costs_table(read("slices", where=wanted | {"dimension": "series"}), self.prices)
        if name != "corrections":
            return read(name, where=wanted, columns=columns)
        learnt = read(name, where=wanted | {"label": None, "group": None})
        learnt = learnt.drop(columns="revision", errors="ignore")
        if wanted.get("label", "any") is None:
            return learnt
        # Corrections are learnt from all of an agent's series, so a group's are some of its lead's.
        keys = ["month", *SCOPE, *AGENT_LEVEL]
        rows = self.read("slices", months, agent, revision, scope, [*keys, "slice"], {"dimension": "series"})
        members = rows[keys].assign(series=rows["slice"]).dropna(subset="label")
        of_groups = conform(name, members.merge(learnt.drop(columns=["label", "group"])))
        return of_groups if scope else stack(name, [learnt, of_groups])

    def scopes(self, month: str) -> list[Scope]:
        """The scopes that a month was scored in, the main one first."""
        return scopes_in(self.read("scopes", [month]))

    def errors_to_learn_from(
        self, first: str, last: str, of_files: Mapping[Scope, pd.DataFrame]
    ) -> dict[Scope, pd.DataFrame]:
        """The `errors` table of each lead, for bands that were issued in the months `first` to `last`.

        Of a series' month that is both here and in the files, the fuller one counts.
        """
        rules = {month: each for month, each in self.rules().items() if month < last}
        months = list(rules)[max(sum(month < first for month in rules) - MONTHS_LEARNT_FROM, 0) :]
        errors = dict(of_files)
        for scope in scopes_in(self.read("scopes", months).query("label.isna()")):
            stored = conform("errors", self.read("errors", months, scope=scope))
            stored = scored_alike(stored, rules, rules[max(rules)]) if rules else stored
            both = stack("errors", [stored, errors.get(scope, conform("errors"))])
            if len(both) > len(stored) > 0:
                both = both.sort_values("periods", kind="stable")
                both = both.drop_duplicates(["month", *KIND, "lead_range"], keep="last")
            errors[scope] = both
        return errors


class ResultsInMemory(Results):
    """Files that were scored without a store. Corrections take long, so they are learnt only when read."""

    def __init__(self, tables: Tables, rules: Rules, prices: Sequence[SeriesSettings] = ()) -> None:
        self._tables, self._rules, self.prices = tables, rules, prices

    def rules(self) -> dict[str, Rules]:
        return dict.fromkeys(sorted(set(self._tables["rows"]["month"])), self._rules)

    def _table(self, name: str, months: Months, where: Where, **options: Any) -> pd.DataFrame:
        rows = self._tables.get(name, conform(name))
        if name == "corrections":
            rules, whose = self.rules(), {key: where[key] for key in ("lead", "agent") if key in where}
            errors = partial(self.read, "errors", scope=None, where=whose)
            rows = learn_corrections(rules if months is None else months, rules, errors)
        where = where if months is None else {**where, "month": months}
        keys = as_arrow(rows.filter(where).assign(place=range(len(rows))))
        return rows.take(filter_rows(keys, where)["place"].to_numpy()).reset_index(drop=True)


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
