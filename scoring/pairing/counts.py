"""The `rows` table: every row read, counted under its reason, with the main cause of those that are lost."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Coded, Ints, Key, code_rows, extremes, group_by, totals
from scoring.arrays.segments import Segments
from scoring.pairing.causes import ALWAYS_NOTABLE, NO_LOSS, Cause, Notes, suggest_settings
from scoring.pairing.reasons import CONFLICTING, LATE, NO_ACTUAL, SCORED, ForecastRows
from scoring.schema.columns import NO_AGENT, REASONS
from scoring.schema.rules import Rules

# A cause gets a note from this share of an agent's forecasts on.
_NOTABLE_SHARE = 0.05


def count_rows(rows: ForecastRows, reasons: Ints, rules: Rules, lead: str | None = None) -> dict[str, Any]:
    """Columns of counts by owner, reason and cause. The rows were given their `reasons` at that `lead`."""
    # An amount is a time or a duration that goes with the cause.
    causes, amounts = rows.fault * ~rows.excluded, np.zeros(len(reasons), np.int64)
    unmet, conflicting = np.flatnonzero(reasons == NO_ACTUAL), reasons == CONFLICTING
    causes[unmet], amounts[unmet] = rows.why_no_actual(unmet)
    causes[conflicting] = np.where(rows.disputed[conflicting], Cause.TWO_ACTUALS, Cause.TWO_FORECASTS)
    if LATE in reasons:
        # A forecast is lost only if even its first issue is late: the first with a time, if any has one.
        screened = np.flatnonzero(reasons >= LATE)
        subjects = Segments.of(rows.subject.numbers[screened])
        untimed = rows.issue.values[rows.issue.codes[screened[subjects.starts]]] == NO_TIME
        first = screened[subjects.starts + (untimed & (subjects.lengths > 1))]
        late = first[reasons[first] == LATE]
        amounts[late] = rows.leads(late, rules, lead)[0]
        causes[late] = np.where(amounts[late] == NO_TIME, Cause.NO_ISSUE_TIME, Cause.NO_TIMELY_ISSUE)
    # Neighbours mostly share their fate, so only runs of them are grouped.
    runs, caused = Segments.of(rows.owner.codes, reasons, causes), np.flatnonzero(causes)
    group = group_by(
        owner=Key(rows.owner.codes[runs.starts], len(rows.owner.values)),
        reason=Key(reasons[runs.starts], len(REASONS)),
        cause=Key(causes[runs.starts], int(causes.max(initial=0)) + 1),
    )
    of_caused = group.take(runs.holding(caused))
    owners = group.values["owner"].to_numpy()
    return {name: column.array[owners] for name, column in rows.owner.values.items()} | {
        **{name: group.values[name].to_numpy(np.int64) for name in ("reason", "cause")},
        "count": totals(group, runs.lengths).astype(np.int64),
        "period": extremes(np.fmin, of_caused, rows.period.values[rows.period.codes[caused]]),
        "least": extremes(np.fmin, of_caused, amounts[caused]),
        "most": extremes(np.fmax, of_caused, amounts[caused]),
    }


def rows_table(
    source: str,
    counts: pd.DataFrame,
    timezone: str,
    rules: Rules,
    unforecast: Sequence[str] = (),
    agents: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The table from the counts of one or more batches.

    Args:
        unforecast: The names of the series without bands.
        agents: Where agents are numbered, each one's `name`, and the `lead` at which it stands, if any.
    """
    row, causes, sizes = code_rows(counts, ["agent", "reason"]), counts["cause"], counts["count"].to_numpy()
    agent, reason = row.values["agent"], row.values["reason"].to_numpy()
    count, lost = (totals(row, each).astype(np.int64) for each in (sizes, sizes * ~np.isin(causes, NO_LOSS)))
    named = pd.DataFrame({"name": agent, "lead": None}) if agents is None else agents.take(agent)
    # A lead leaves the later issues out on purpose.
    on_purpose = named["lead"].notna().to_numpy() & (reason == LATE)
    cause, note, settings = np.full((3, len(agent)), None)
    if causes.any():
        owner, notes = Coded(*pd.factorize(agent)), Notes(timezone, rules, unforecast)
        summed = np.where(reason == SCORED, count, lost), count, reason >= NO_ACTUAL
        forecasts, all_rows, timely = (totals(owner, each)[owner.codes] for each in summed)
        facts = {"name": named["name"].array, "lead": named["lead"].array, "all_rows": all_rows}
        for found in _main_causes(counts.assign(row=row.codes), facts).itertuples():
            if on_purpose[found.row] and timely[found.row] and found.cause != Cause.NO_ISSUE_TIME:
                continue
            cause[found.row] = Cause(found.cause).name.lower()
            if found.rows >= _NOTABLE_SHARE * forecasts[found.row] or found.cause in ALWAYS_NOTABLE:
                note[found.row], settings[found.row] = notes.write(found), suggest_settings(found)
    table = {"agent": agent.replace("", NO_AGENT), "source": source, "reason": np.array(REASONS)[reason]}
    table |= {"count": count, "lost": lost * ~on_purpose}
    return pd.DataFrame(table | {"cause": cause, "note": note, "suggested_settings": settings})


def _main_causes(counts: pd.DataFrame, facts: dict[str, Any]) -> pd.DataFrame:
    """For each `row` of the table, its `facts` and its commonest cause, with the first series as example."""
    counts["all_series"] = counts.groupby("agent")["series"].transform("nunique")
    caused = counts[counts["cause"] > 0].sort_values(["row", "cause", "series"])
    row, cause, count, least, most = (
        caused[name].to_numpy() for name in ("row", "cause", "count", "least", "most")
    )
    each = Segments.of(row, cause)
    sums = {"rows": each.sum(count), "names": each.lengths, "least": each.min(least), "most": each.max(most)}
    found = caused.take(each.starts).assign(**sums, **{key: facts[key][row[each.starts]] for key in facts})
    # Periods of different lengths come first, since the review must know of them however few they are.
    return found.take(np.lexsort((-sums["rows"], found["cause"] != Cause.PERIOD_LENGTH))).drop_duplicates(
        "row"
    )
