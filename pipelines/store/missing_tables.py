"""Says what stored months lack: an optional table failed, or an earlier release did not make it."""

from collections import defaultdict
from collections.abc import Sequence

from pipelines.common.months import add_months
from pipelines.common.wording import listed
from pipelines.store.migrations import stored_version
from pipelines.store.revisions import Revisions
from scoring.planning.corrections import MONTHS_LEARNT_FROM

# What users miss if a month lacks one of these tables. Idle capacity and costs came with `presence`.
_NEEDED = {
    "metrics": ["metrics"],
    "leaderboard": ["leaderboard"],
    "pooled ranking": ["rivals", "losses"],
    "corrections": ["errors", "corrections"],
    "charts of series": ["traces"],
    "longer leads": ["longer_leads"],
    **{what: ["presence"] for what in ("gaps", "idle capacity", "costs")},
}


def describe_missing_tables(store: Revisions, months: Sequence[str], with_history: bool = False) -> list[str]:
    """Notes on those months and, `with_history`, those that corrections learn from. Migrates nothing."""
    if not (months and stored_version(store.database)):
        return []
    first = add_months(min(months), -MONTHS_LEARNT_FROM if with_history else 0)
    revisions, months_without = Revisions(store.database), defaultdict(list)
    for month in (month for month in revisions.months() if first <= month <= max(months)):
        stored = revisions.table_names(month)
        if missed := [what for what, names in _NEEDED.items() if not stored.issuperset(names)]:
            months_without[listed(missed, len(missed))].append(month)
    return [
        f"{listed(some, 6)} {'was' if len(some) == 1 else 'were'} stored without {missed}. Verdicts stand. "
        f"If the source still has the rows, `bandwatch run --from {some[0]} --to {some[-1]}` adds the rest."
        for missed, some in months_without.items()
    ]
