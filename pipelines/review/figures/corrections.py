"""Which series' bands to change, and how the changes advised before would have done."""

import pandas as pd

from pipelines.review.figures.results import Coverage
from pipelines.review.figures.tables import Key, by_key, keyed
from scoring.planning.changes import correction_trials, telling_corrections
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

_MOST_KEPT = 200


class Correction(Coverage):
    """A row of `corrections` for a series that is off."""


class LevelCorrections(Coverage):
    """A row of `correction_trials`, with its `changes`: the furthest off first, and not too many."""

    changes: list[Correction]


def read_corrections(corrections: pd.DataFrame, rules: Rules) -> list[tuple[Key, LevelCorrections]]:
    if corrections.empty:
        return []
    corrections = conform("corrections", corrections)
    telling = telling_corrections(corrections, rules)
    changes = by_key(
        Correction, telling.groupby([*SCOPE, *AGENT_LEVEL, "too_wide"], dropna=False).head(_MOST_KEPT)
    )
    trials = list(keyed(LevelCorrections, correction_trials(corrections, rules)))
    for key, trial in trials:
        trial.changes = [change for change in changes[key] if change.level == trial.level]
    return trials
