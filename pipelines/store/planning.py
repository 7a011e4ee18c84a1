"""Results with the tables that are made as they are read: costs at today's prices, and corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import pandas as pd

from pipelines.common.months import add_months
from scoring.schema.columns import PROMISE, SCOPE, SCOPED
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.scoped import in_scope
from scoring.schema.series import SeriesSettings
from scoring.schema.tables import Tables, conform, stack

if TYPE_CHECKING:
    from pipelines.store.store import ResultsStore


@dataclass(frozen=True)
class Results:
    """Those of a store, or of files scored in memory.

    Attributes:
        kept: Reads a table as `ResultsStore.read` does: by name, months, agent and revision.
        rules: The `[scoring]` settings of each scored month, oldest first.
        series: The `[[series]]` settings, which hold the prices.
    """

    kept: Callable[[str, Sequence[str] | None, str | None, int | None], pd.DataFrame]
    rules: Callable[[], dict[str, Rules]]
    series: Sequence[SeriesSettings] = ()

    @classmethod
    def of_store(cls, store: "ResultsStore", series: Sequence[SeriesSettings] = ()) -> Self:
        return cls(store.read, store.rules, series)

    @classmethod
    def of_tables(cls, tables: Tables, rules: Rules, series: Sequence[SeriesSettings] = ()) -> Self:
        def kept(name: str, months: Sequence[str] | None, agent: str | None, _: int | None) -> pd.DataFrame:
            rows = tables.get(name, conform(name))
            rows = rows if months is None else rows[rows["month"].isin(months)]
            return (rows if agent is None else rows[rows["agent"] == agent]).reset_index(drop=True)

        return cls(kept, lambda: dict.fromkeys(sorted(set(tables["rows"]["month"])), rules), series)

    def read(
        self,
        name: str,
        months: Sequence[str] | None = None,
        agent: str | None = None,
        revision: int | None = None,
    ) -> pd.DataFrame:
        from scoring.planning.costs import costs_table

        if name.removeprefix(SCOPED) == "costs":
            return costs_table(
                self.kept(name.replace("costs", "slices"), months, agent, revision), self.series
            )
        if name == "corrections":
            return self.corrections(name, months, agent, revision)
        if name != SCOPED + "corrections":
            return self.kept(name, months, agent, revision)
        # They are learnt from all of an agent's series, so a group's are some of its lead's.
        at_leads = self.corrections(name, months, agent, revision)
        learnt = pd.concat([at_leads, conform(name, self.read("corrections", months, agent, revision))])
        slices = self.kept(SCOPED + "slices", months, agent, revision)
        members = slices[(slices["dimension"] == "series") & slices["label"].notna()]
        members = members[["month", *SCOPE, *PROMISE]].assign(series=members["slice"])
        return stack(name, [at_leads, conform(name, members.merge(learnt.drop(columns=["label", "group"])))])

    def corrections(
        self, name: str, months: Sequence[str] | None, agent: str | None = None, revision: int | None = None
    ) -> pd.DataFrame:
        """The main scope's, or with the twin's name each lead's. Those that are not kept are learnt."""
        found, scored = conform(name, self.kept(name, months, agent, revision)), self.rules()
        lacking = {*scored} & {*(scored if months is None else months)} - {*found["month"].unique()}
        parts = [found]
        # Months that were scored at another lead are no history for these.
        for leads in {scored[month].leads_scored for month in lacking}:
            alike = [month for month in scored if scored[month].leads_scored == leads]
            wanted = [
                month
                for month in alike
                if month in lacking and (name == "corrections" or scored[month].leads)
            ]
            if wanted:
                parts += self._learn(name, wanted, alike, agent, revision)
        return stack(name, parts).sort_values("month", kind="stable", ignore_index=True)

    def _learn(
        self, name: str, months: list[str], history: list[str], agent: str | None, revision: int | None
    ) -> list[pd.DataFrame]:
        from scoring.planning.corrections import MONTHS_NEEDED, corrections_table

        source = name.replace("corrections", "errors")
        own = self.kept(source, months, agent, revision)
        if own.empty:
            return []
        earlier = [
            m for m in history if add_months(months[0], -MONTHS_NEEDED) < m < months[-1] and m not in months
        ]
        errors = {source: stack(source, [own, self.kept(source, earlier, agent, None)])}
        learnt = []
        for scope in map(Scope, own["lead"].unique()) if "lead" in own else [MAIN]:
            own_months = in_scope({source: own}, "errors", scope)["month"].unique()
            table = corrections_table(in_scope(errors, "errors", scope), sorted(own_months))
            learnt.append(conform(name, table.assign(lead=scope.lead)))
        return learnt
