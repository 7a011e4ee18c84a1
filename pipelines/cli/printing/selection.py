"""What the user asked to see, and the rows that it means, whether stored or scored from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pipelines.cli.printing.terminal import say
from pipelines.common.errors import UsageError
from pipelines.settings.model import Settings
from pipelines.store.results import Results
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import select_rows
from scoring.schema.tables import Tables

POOLED = ("scorecards", "leaderboard", "costs", "slices", "rows")
STORED_ONLY = ("watch", "alerts", "revisions")


@dataclass(frozen=True)
class View:
    """Without `what`, the verdicts: the scorecards and the probabilities. Refuses options that clash."""

    what: str | None = None
    agent: str | None = None
    revision: int | None = None
    lead: str | None = None
    by: str | None = None
    pooled: bool = False
    output_format: str = "table"

    @property
    def has_scope(self) -> bool:
        return bool(self.lead or self.by)

    def __post_init__(self) -> None:
        if self.agent and self.what in ("revisions", "labels"):
            raise UsageError(f"--agent does not apply to {self.what}.")
        if self.revision and (self.pooled or self.what in STORED_ONLY):
            raise UsageError(f"--revision does not apply to {'pooled months' if self.pooled else self.what}.")
        if self.has_scope and self.what in ("probabilities", "alerts", "revisions", "labels", "gaps"):
            raise UsageError(f"--lead and --by do not apply to {self.what}.")
        if self.pooled and self.what not in (None, *POOLED):
            raise UsageError(f"--pooled applies to {', '.join(POOLED)}; not to {self.what}.")


@dataclass(frozen=True)
class Selection:
    """The rows that a view shows of some months. `scopes` are those that its lead and label mean."""

    results: Results
    settings: Settings
    months: Sequence[str]
    view: View
    scopes: Sequence[Scope]

    def read(self, name: str) -> pd.DataFrame:
        if self.view.pooled and name in POOLED:
            rows = pd.concat([tables[name] for tables in self._pooled], ignore_index=True)
            return rows[rows["agent"] == self.view.agent] if self.view.agent else rows
        lead, label, _ = scope = self.scopes[0]
        rows = self.read_in(name, None if label else scope)
        if name == "gaps":
            zone = self.settings.timezone
            rows = rows.assign(**{edge: rows[edge].dt.tz_convert(zone) for edge in ("since", "until")})
        # A lead that is the main one keeps the columns that --lead promises.
        return rows if self.view.has_scope and scope == MAIN else select_rows(rows, lead, label)

    def read_in(self, name: str, scope: Scope | None = None) -> pd.DataFrame:
        """Each month's rows in that scope, or else in all."""
        return self.results.read(name, self.months, self.view.agent, self.view.revision, scope)

    @cached_property
    def _pooled(self) -> list[Tables]:
        # Files that are not pooled need no SQLAlchemy.
        from pipelines.store.pooling import pool

        answers = pool(self.results, self.months, self.scopes)
        say(*dict.fromkeys(note for answer in answers for note in answer.notes))
        if not self.view.has_scope:
            return [answer.tables for answer in answers]
        return [{name: one.tables[name].assign(**one.scope._asdict()) for name in POOLED} for one in answers]
