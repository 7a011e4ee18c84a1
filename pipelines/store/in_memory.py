"""The results of files that were scored directly, without a store."""

from collections.abc import Sequence

import pandas as pd

from pipelines.store.corrections import learn_corrections
from pipelines.store.results import Months, Results
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.selection import in_scope
from scoring.schema.series import SeriesSettings
from scoring.schema.tables import Tables, conform


class ResultsInMemory(Results):
    """Corrections take long to learn, so that is done only when they are read."""

    def __init__(self, tables: Tables, rules: Rules, prices: Sequence[SeriesSettings] = ()) -> None:
        self._tables, self._rules, self.prices = tables, rules, prices

    def rules(self) -> dict[str, Rules]:
        return dict.fromkeys(sorted(set(self._tables["rows"]["month"])), self._rules)

    def _table(
        self, name: str, months: Months, agent: str | None, revision: int | None, scope: Scope | None
    ) -> pd.DataFrame:
        if name == "corrections":
            rules = self.rules()
            wanted = rules if months is None else months
            return learn_corrections(
                wanted, rules, lambda some: self.read("errors", some, agent, scope=scope)
            )
        rows = in_scope(self._tables.get(name, conform(name)), None if name == "scopes" else scope)
        rows = rows if months is None else rows[rows["month"].isin(months)]
        return (rows if agent is None else rows[rows["agent"] == agent]).reset_index(drop=True)
