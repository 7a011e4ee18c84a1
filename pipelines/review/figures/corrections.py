"""What to change about each series' bands, and how the changes advised before would have done."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd

from pipelines.common.wording import number, short_name
from pipelines.review.figures.results import Level
from pipelines.review.figures.tables import Key, keyed, keys_of
from scoring.planning.changes import correction_trials, telling_corrections
from scoring.schema.columns import PROMISE, SCOPE
from scoring.schema.tables import conform

_MOST_KEPT = 200
_MOST_NAMED = 3
# Beside the other bound's, a move this small is not worth a mention.
_NEGLIGIBLE = 0.1


@dataclass
class Correction:
    """That of a series that is off this month. The amounts are in its own unit."""

    agent: str
    target_pct: float
    below_pct: float
    series: str
    zero_width: bool
    headroom: float
    low_change: float | None
    coverage_pct: int
    too_wide: bool


@dataclass
class LevelCorrections:
    """One agent's at one level.

    Attributes:
        coverage_pct: Of the series that had a correction when this month's bands were issued, as published.
        corrected_coverage_pct: The same with those corrections.
        changes: The furthest off first, and no more than a page can show.
        change_counts: How many series are off: too narrow (False) and too wide (True).
    """

    agent: str
    target_pct: float
    below_pct: float
    series_count: int
    coverage_pct: int | None
    corrected_coverage_pct: int | None
    helped: bool | None
    harmed: bool | None
    changes: list[Correction] = field(default_factory=list)
    change_counts: dict[bool, int] = field(default_factory=dict)


def read_corrections(corrections: pd.DataFrame, tolerance_pct: float) -> list[tuple[Key, LevelCorrections]]:
    if corrections.empty:
        return []
    corrections = conform("corrections", corrections)
    trials = list(keyed(LevelCorrections, correction_trials(corrections, tolerance_pct)))
    levels = {(key, one.target_pct, one.below_pct): one for key, one in trials}
    if (telling := telling_corrections(corrections, tolerance_pct)).empty:
        return trials
    each = telling.groupby([*SCOPE, *PROMISE, "too_wide"], dropna=False)
    counts = each["series"].nunique().reset_index()
    for key, row in zip(keys_of(counts), counts.itertuples(), strict=True):
        levels[key, row.target_pct, row.below_pct].change_counts[row.too_wide] = row.series
    for key, one in keyed(Correction, each.head(_MOST_KEPT)):
        levels[key, one.target_pct, one.below_pct].changes.append(one)
    return trials


def changes_in_words(
    level: Level, found: LevelCorrections, too_wide: bool, only: Collection[str] | None = None
) -> list[str]:
    """A sentence for each of the few series that are furthest off, or of those among `only`."""
    changes = [
        one for one in found.changes if one.too_wide == too_wide and (only is None or one.series in only)
    ]
    return [
        f"For {short_name(one.series)}, {_moves(one, level.band)}{' where it has no width' * one.zero_width}."
        for one in changes[:_MOST_NAMED]
    ]


def _moves(change: Correction, band: str) -> str:
    def move(amount: float, what: str) -> str:
        return f"{'raise' if amount > 0 else 'lower'} {what} by {number(abs(amount))}"

    if change.low_change is None:
        return move(change.headroom, f"the {band}")
    amounts = {"top": change.headroom, "bottom": change.low_change}
    least = _NEGLIGIBLE * max(map(abs, amounts.values()))
    (side, amount), *other = [pair for pair in amounts.items() if abs(pair[1]) >= least]
    return " and ".join(
        [move(amount, f"the {side} of the {band}"), *(move(by, f"its {end}") for end, by in other)]
    )


def the_rest_in_words(found: LevelCorrections, too_wide: bool, lead: str | None) -> str:
    """What follows the sentences of `changes_in_words`."""
    off = found.change_counts[too_wide]
    unnamed, healthy = off - _MOST_NAMED, found.series_count - off
    more = f"Correct {unnamed:,} more series likewise. " if unnamed > 0 else ""
    rest = f"The other {healthy:,} series {'is' if healthy == 1 else 'are'} not at fault. " if healthy else ""
    show = f"bandwatch show corrections{f' --lead {lead}' if lead else ''}"
    return f"{more}{rest}`{show}` has every amount, and `bandwatch correct` applies them."


def trial_in_words(level: Level, found: LevelCorrections) -> list[str]:
    if found.corrected_coverage_pct is None:
        return []
    figures = f"{found.corrected_coverage_pct}%, against {found.coverage_pct}% as published"
    if found.helped:
        return [f"With the earlier corrections, the {level.band} would have covered {figures}."]
    return [
        f"The earlier corrections did not help: the {level.band} would have covered {figures}. "
        "Its errors have changed, so do not count on them until they settle."
    ]
