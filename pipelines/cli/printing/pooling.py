"""`--pooled`: one answer for a range of months."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from pipelines.cli.printing.terminal import say
from pipelines.common.errors import UsageError

if TYPE_CHECKING:
    from pipelines.store.planning import Results
    from scoring.schema.scope import Scope
    from scoring.schema.tables import Tables

_POOLED = ("scorecards", "leaderboard", "costs", "slices", "rows")

pooled_option = click.option("--pooled", is_flag=True, help="One answer for all the months together.")


def check_poolable(what: str | None, pooled: bool) -> None:
    if pooled and what and what not in _POOLED:
        raise UsageError(f"--pooled applies to {', '.join(_POOLED)}; not to {what}.")


def pooled_tables(
    results: "Results", months: Sequence[str], scopes: "Sequence[Scope]", scoped: bool
) -> "Tables":
    """The scopes' pooled tables, one after the other. If `scoped`, each row says which scope it is of."""
    import pandas as pd

    from pipelines.store.pooling import pool

    answers = pool(results, months, scopes)
    for note in dict.fromkeys(note for answer in answers for note in answer.notes):
        say(note)
    return {
        name: pd.concat(
            [answer.tables[name].assign(**answer.scope._asdict() if scoped else {}) for answer in answers],
            ignore_index=True,
        )
        for name in _POOLED
    }
