"""The `rows` table: every row read, counted under its reason, with the main cause of those that are lost."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Ints, extremes, group_totals, totals
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.pairing.causes import ALWAYS_NOTABLE, NO_LOSS, Cause, Notes, suggest_settings
from scoring.pairing.reasons import CONFLICTING, LATE, NO_ACTUAL, SCORED, ForecastRows
from scoring.schema.columns import NO_AGENT, REASONS
from scoring.schema.rules import Rules

# A cause gets a note from this share of an agent's forecasts on.
_NOTABLE_SHARE = 0.05


def count_rows(rows: ForecastRows, reasons: Ints, rules: Rules, lead: str | None = None) -> Columns:
    """Counts by owner, reason and cause. The rows were given their `reasons` at that `lead`."""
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
    runs, caused = Segments.of(rows.owner.codes).split_by(reasons).split_by(causes), np.flatnonzero(causes)
    fates = Columns(owner=rows.owner.codes, reason=reasons, cause=causes).take(runs.starts)
    group = fates.group(*fates)
    counts, of_caused = fates.take(group.values), group.take(runs.holding(caused))
    return counts.assign(
        **Columns.of(rows.owner.values).take(counts.pop("owner")),
        count=totals(group, runs.lengths).astype(np.int64),
        period=extremes(np.fmin, of_caused, rows.period.values[rows.period.codes[caused]]),
        least=extremes(np.fmin, of_caused, amounts[caused]),
        most=extremes(np.fmax, of_caused, amounts[caused]),
    )


def rows_table(
    source: str, counts: Columns, timezone: str, rules: Rules, unforecast: Sequence[str] = ()
) -> Columns:
    """The table from the counts of one or more batches. `unforecast` names the series without bands.

    Where agents are numbered, the counts have each one's `name`, and the `lead` at which it stands, if any.
    """
    counts = Columns({"name": counts["agent"], "lead": np.full(counts.size, None)} | counts)
    row, lost = counts.group("agent", "reason"), counts["count"] * ~np.isin(counts["cause"], NO_LOSS)
    # A lead leaves the later issues out on purpose.
    on_purpose = pd.notna(counts["lead"]) & (counts["reason"] == LATE)
    agent, (cause, note, settings) = counts["agent"][row.values], np.full((3, len(row.values)), None)
    notes = Notes(timezone, rules, unforecast)
    for found in _main_causes(counts.assign(row=row.codes, lost=lost, on_purpose=on_purpose)):
        cause[found.row] = Cause(found.cause).name.lower()
        if found.rows >= _NOTABLE_SHARE * found.forecasts or found.cause in ALWAYS_NOTABLE:
            note[found.row], settings[found.row] = notes.write(found), suggest_settings(found)
    return Columns(cause=cause, note=note, suggested_settings=settings).assign(
        agent=np.where(agent == "", NO_AGENT, agent) if agent.dtype == object else agent,
        source=source,
        reason=np.array(REASONS)[counts["reason"][row.values]],
        count=totals(row, counts["count"]),
        lost=totals(row, lost * ~on_purpose),
    )


def _main_causes(counts: Columns) -> list[SimpleNamespace]:
    """For each `row` of the table, its commonest cause, with the first series as an example."""
    if not counts["cause"].any():
        return []
    agent, reason = counts.group("agent"), counts["reason"]
    counts["forecasts"] = group_totals(agent, np.where(reason == SCORED, counts["count"], counts["lost"]))
    counts["all_rows"] = group_totals(agent, counts["count"])
    counts["all_series"] = totals(agent.take(counts.group("agent", "series").values))[agent.codes]
    counts["is_no_loss"] = counts["on_purpose"] & (group_totals(agent, reason >= NO_ACTUAL) > 0)
    caused = counts.take(counts["cause"] > 0).sort_by("series")
    each = caused.group("row", "cause")
    found = caused.take(each.values).assign(
        rows=totals(each, caused["count"]).astype(int),
        names=totals(each),
        least=extremes(np.fmin, each, caused["least"]),
        most=extremes(np.fmax, each, caused["most"]),
    )
    # Periods of different lengths come first, since the review must know of them however few they are.
    main = found.take(np.lexsort((-found["rows"], found["cause"] != Cause.PERIOD_LENGTH))).distinct("row")
    main = main.take(~main["is_no_loss"] | (main["cause"] == Cause.NO_ISSUE_TIME))
    return [SimpleNamespace(**{name: main[name][place] for name in main}) for place in range(main.size)]
