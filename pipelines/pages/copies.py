"""Which copies of a month, such as its report file, are out of date.

A month's streaks, factors and history come from the months before it, so scoring one of those changes it.
"""

from pipelines.store.store import ResultsStore


def overtaken_months(store: ResultsStore) -> dict[str, float]:
    """Each month that was scored before an earlier one was, and the Unix time from which a copy is right."""
    overtaken, newest = {}, 0.0
    for month, scored_at in store.revisions().groupby("month")["scored_at"].max().items():
        if newest > scored_at.timestamp():
            overtaken[month] = newest
        # `scored_at` is rounded down to the second.
        newest = max(newest, scored_at.timestamp() + 1)
    return overtaken
