"""The one way to read a table of results, whether the months are stored or were scored from files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import pandas as pd

from scoring.planning.costs import costs_table
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.series import SeriesSettings
from scoring.schema.tables import conform, stack

Months = Sequence[str] | None


class Results(ABC):
    """Some scored months. `prices` are the `[[series]]` settings."""

    prices: Sequence[SeriesSettings]

    @abstractmethod
    def rules(self) -> dict[str, Rules]:
        """The `[scoring]` settings that each month was last scored with, oldest month first."""

    @abstractmethod
    def _table(
        self, name: str, months: Months, agent: str | None, revision: int | None, scope: Scope | None
    ) -> pd.DataFrame:
        """A table's rows as they are held."""

    def read(
        self,
        name: str,
        months: Months = None,
        agent: str | None = None,
        revision: int | None = None,
        scope: Scope | None = MAIN,
    ) -> pd.DataFrame:
        """A table's rows in one scope, or with None in all. Costs are at today's prices.

        Without `revision`, they are those of each month's current one.
        """
        if name == "costs":
            return costs_table(self._table("slices", months, agent, revision, scope), self.prices)
        if name != "corrections":
            return self._table(name, months, agent, revision, scope)
        learnt = conform(name, self._table(name, months, agent, revision, scope and Scope(scope.lead)))
        if scope and not scope.label:
            return learnt
        # Corrections are learnt from all of an agent's series, so a group's are some of its lead's.
        slices = self._table("slices", months, agent, revision, scope)
        members = slices[(slices["dimension"] == "series") & slices["label"].notna()]
        members = members[["month", *SCOPE, *AGENT_LEVEL]].assign(series=members["slice"])
        of_groups = conform(name, members.merge(learnt.drop(columns=["label", "group"])))
        return of_groups if scope else stack(name, [learnt, of_groups])
