"""Says what stored months lack: an optional table failed, or an earlier release did not make it."""

from collections import defaultdict
from collections.abc import Sequence

from pipelines.common.months import add_months
from pipelines.common.wording import listed
from pipelines.store.migrations import stored_version
from pipelines.store.revisions import Revisions

# For each table that a month may lack, what users miss.
_NEEDED_FOR = {
    "metrics": ["metrics"],
    "leaderboard": ["leaderboard"],
    "rivals": ["pooled ranking"],
    "losses": ["pooled ranking"],
    "errors": ["corrections"],
    "corrections": ["corrections"],
    "traces": ["charts of series"],
    "longer_leads": ["longer leads"],
    # Idle capacity and costs came in the same release.
    "presence": ["gaps", "idle capacity", "costs"],
}
# Corrections look this far back, and nothing looks further.
_HISTORY_MONTHS = 12


def describe_missing_tables(store: Revisions, months: Sequence[str], with_history: bool = False) -> list[str]:
    """Notes on those months and, `with_history`, the year before them. Does not migrate the store."""
    if not (months and stored_version(store.database)):
        return []
    first = add_months(min(months), -_HISTORY_MONTHS if with_history else 0)
    revisions, months_without = Revisions(store.database), defaultdict(list)
    for month in (month for month in revisions.months() if first <= month <= max(months)):
        stored = revisions.table_names(month)
        missed = [what for name in _NEEDED_FOR if name not in stored for what in _NEEDED_FOR[name]]
        months_without[tuple(dict.fromkeys(missed))].append(month)
    return [
        f"{listed(some, 6)} {'was' if len(some) == 1 else 'were'} stored without "
        f"{listed(missed, len(missed))}. The verdicts stand. Where the source still has the rows, "
        f"`bandwatch run --from {some[0]} --to {some[-1]}` adds the rest."
        for missed, some in months_without.items()
        if missed
    ]
