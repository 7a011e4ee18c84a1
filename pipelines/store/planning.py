"""Results with the tables that are made as they are read: costs at today's prices, and corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import pandas as pd

from pipelines.common.months import add_months
from scoring.schema.columns import PROMISE, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.scoped import in_scope, scopes_in
from scoring.schema.series import SeriesSettings
from scoring.schema.tables import Tables, conform, stack

if TYPE_CHECKING:
    from pipelines.store.store import ResultsStore


@dataclass(frozen=True)
class Results:
    """Those of a store, or of files scored in memory.

    Attributes:
        kept: Reads a table as `ResultsStore.read` does: by name, months, agent, revision and scope.
        rules: The `[scoring]` settings of each scored month, oldest first.
        series: The `[[series]]` settings, which hold the prices.
    """

    kept: Callable[[str, Sequence[str] | None, str | None, int | None, Scope | None], pd.DataFrame]
    rules: Callable[[], dict[str, Rules]]
    series: Sequence[SeriesSettings] = ()

    @classmethod
    def of_store(cls, store: "ResultsStore", series: Sequence[SeriesSettings] = ()) -> Self:
        return cls(store.read, store.rules, series)

    @classmethod
    def of_tables(cls, tables: Tables, rules: Rules, series: Sequence[SeriesSettings] = ()) -> Self:
        def kept(
            name: str, months: Sequence[str] | None, agent: str | None, _: int | None, scope: Scope | None
        ) -> pd.DataFrame:
            rows = in_scope(tables.get(name, conform(name)), None if name == "scopes" else scope)
            rows = rows if months is None else rows[rows["month"].isin(months)]
            return (rows if agent is None else rows[rows["agent"] == agent]).reset_index(drop=True)

        return cls(kept, lambda: dict.fromkeys(sorted(set(tables["rows"]["month"])), rules), series)

    def read(
        self,
        name: str,
        months: Sequence[str] | None = None,
        agent: str | None = None,
        revision: int | None = None,
        scope: Scope | None = MAIN,
    ) -> pd.DataFrame:
        """A table's rows in one scope, or with None in all."""
        from scoring.planning.costs import costs_table

        if name == "costs":
            return costs_table(self.kept("slices", months, agent, revision, scope), self.series)
        if name != "corrections":
            return self.kept(name, months, agent, revision, scope)
        learnt = self.corrections(months, agent, revision, scope and Scope(scope.lead))
        if scope and not scope.label:
            return learnt
        # They are learnt from all of an agent's series, so a group's are some of its lead's.
        slices = self.kept("slices", months, agent, revision, scope)
        members = slices[(slices["dimension"] == "series") & slices["label"].notna()]
        members = members[["month", *SCOPE, *PROMISE]].assign(series=members["slice"])
        of_groups = conform(name, members.merge(learnt.drop(columns=["label", "group"])))
        return of_groups if scope else stack(name, [learnt, of_groups])

    def corrections(
        self,
        months: Sequence[str] | None,
        agent: str | None = None,
        revision: int | None = None,
        scope: Scope | None = None,
    ) -> pd.DataFrame:
        """Those of all series, at one lead or at each. Those that are not stored are learnt."""
        found, scored = (
            conform("corrections", self.kept("corrections", months, agent, revision, scope)),
            self.rules(),
        )
        lacking = {*scored} & {*(scored if months is None else months)} - {*found["month"].unique()}
        parts = [found]
        # Months that were scored at another lead are no history for these.
        for leads in {scored[month].leads_scored for month in lacking}:
            alike = [month for month in scored if scored[month].leads_scored == leads]
            parts += self._learn(
                [month for month in alike if month in lacking], alike, agent, revision, scope
            )
        return stack("corrections", parts).sort_values("month", kind="stable", ignore_index=True)

    def _learn(
        self,
        months: list[str],
        history: list[str],
        agent: str | None,
        revision: int | None,
        scope: Scope | None,
    ) -> list[pd.DataFrame]:
        from scoring.planning.corrections import MONTHS_NEEDED, corrections_table

        own = self.kept("errors", months, agent, revision, scope)
        if own.empty:
            return []
        earlier = [
            m for m in history if add_months(months[0], -MONTHS_NEEDED) < m < months[-1] and m not in months
        ]
        errors = stack("errors", [own, self.kept("errors", earlier, agent, None, scope)])
        return [
            conform(
                "corrections", corrections_table(in_scope(errors, each), own_months).assign(lead=each.lead)
            )
            for each in scopes_in(own)
            if (own_months := sorted(in_scope(own, each)["month"].unique()))
        ]
