"""The months that release 1.0 scored, which lack the later tables until they are run again."""

from collections.abc import Sequence

from pipelines.common.months import add_months
from pipelines.common.wording import listed
from pipelines.results.migrations import stored_version
from pipelines.results.revisions import current_revisions, is_stored
from pipelines.results.store import ResultsStore

# Corrections look this far back, and nothing looks further.
_YEAR = 12


def unfilled_note(store: ResultsStore, months: Sequence[str], with_history: bool = False) -> str | None:
    """About those months and, `with_history`, the year before them. Does not migrate the store."""
    if not months or not stored_version(store.database):
        return None
    first = add_months(min(months), -_YEAR if with_history else 0)
    with store.database.reading() as connection:
        unfilled = [
            month
            for month, revision in current_revisions(connection).items()
            if first <= month <= max(months) and not is_stored(connection, "errors", month, revision)
        ]
    return how_to_fill(unfilled) if unfilled else None


def how_to_fill(months: Sequence[str]) -> str:
    return (
        f"Release 1.0 scored {listed(months, 6)}, and stored nothing for corrections, idle capacity, costs, "
        "gaps or a pooled ranking. If the warehouse still has all those rows, "
        f"`bandwatch run --from {months[0]} --to {months[-1]}` fills them in."
    )
