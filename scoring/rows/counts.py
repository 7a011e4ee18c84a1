"""The `rows` table: every row read, counted under its reason, with advice where the cause is clear."""

import math

import numpy as np
import pandas as pd

from scoring.arrays.codes import MICROSECONDS_PER_HOUR, Coded, Flags, Ints, Key, combine
from scoring.rows.reasons import INVALID, LATE, NO_ACTUAL, Candidates, lead_times
from scoring.schema.tables import NO_AGENT, REASONS, conform


def count_rows(agent: Coded, reasons: Ints, rows: Candidates, fractions: Flags | None = None) -> pd.DataFrame:
    """Counts by agent and reason, for `rows_table`. `fractions` marks targets such as 0.9."""
    key = combine(agent, Key(reasons, len(REASONS)))
    counts = np.bincount(key.numbers, minlength=key.size)
    late = np.flatnonzero(reasons == LATE)
    least_lead = np.full(key.size, np.inf)
    np.minimum.at(least_lead, key.numbers[late], lead_times(rows.period.take(late), rows.issue.take(late)))
    has_fractions = np.zeros(key.size, dtype=bool)
    if fractions is not None:
        has_fractions[key.numbers[fractions]] = True
    found = np.flatnonzero(counts)
    return pd.DataFrame(
        {
            "agent": agent.values[found // len(REASONS)],
            "reason": found % len(REASONS),
            "count": counts[found],
            "least_lead": least_lead[found],
            "has_fractions": has_fractions[found],
        }
    )


def rows_table(source: str, counts: pd.DataFrame) -> pd.DataFrame:
    """The table from the counts of one or more batches."""
    merged = {"count": "sum", "least_lead": "min", "has_fractions": "max"}
    rows = counts.groupby(["agent", "reason"], as_index=False).agg(merged)
    most = 2 * rows["count"] > rows.groupby("agent")["count"].transform("sum")
    notes = pd.Series(index=rows.index, dtype="str")
    notes[(rows["reason"] == INVALID) & rows["has_fractions"]] = (
        "target_pct is in percent: write 90, not 0.9."
    )
    notes[(rows["reason"] == NO_ACTUAL) & most] = (
        "Most rows find no actual. Compare the names and times on both sides, or run `bandwatch doctor`."
    )
    for row in rows.index[(rows["reason"] == LATE) & most]:
        hours = math.floor(rows.at[row, "least_lead"] / MICROSECONDS_PER_HOUR)
        notes[row] = f'Most rows are late. min_lead = "{hours}h" or allow_late = true admits them.'
    named = {"agent": rows["agent"].replace("", NO_AGENT), "reason": np.array(REASONS)[rows["reason"]]}
    return conform("rows", rows.assign(**named, source=source, note=notes))
