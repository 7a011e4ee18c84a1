"""The `rows` table: every row read, counted under its reason, with the main cause of those that are lost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Coded, Ints, Key, combine, compact, extremes, sum_by, totals
from scoring.pairing.causes import Cause
from scoring.pairing.notes import Notes, suggest_settings
from scoring.pairing.reasons import CONFLICTING, LATE, NO_ACTUAL, SCORED, ForecastRows
from scoring.schema.columns import NO_AGENT, REASONS
from scoring.schema.rules import Rules

# A cause gets a note from this share of an agent's forecasts on. These get one however few rows they have.
_NOTABLE_SHARE = 0.05
_ALWAYS_NOTABLE = [
    Cause.PERIOD_LENGTH,
    Cause.UNKNOWN_LENGTH,
    Cause.NO_ISSUE_TIME,
    Cause.FRACTION,
    Cause.WRONG_SCALE,
]
_TIMELINE_FACTS = ["band_step", "demand_step", "ratio", "fit"]


def count_rows(
    owner: Coded, reasons: Ints, rows: ForecastRows, rules: Rules, lead: str | None = None
) -> pd.DataFrame:
    """Counts by agent, series, reason and cause, for `rows_table`.

    Args:
        owner: Each row's place in a frame with the columns `agent` and `series`, which may be an event.
        reasons: Those that the `rows` were given at that `lead`.
    """
    # An amount is a time or a duration that goes with the cause.
    causes, amounts = rows.fault * ~rows.excluded, np.zeros(len(reasons), np.int64)
    if len(unmet := np.flatnonzero(reasons == NO_ACTUAL)):
        causes[unmet], amounts[unmet] = rows.why_no_actual(unmet)
    conflicting = np.flatnonzero(reasons == CONFLICTING)
    causes[conflicting] = np.where(rows.disputed[conflicting], Cause.TWO_ACTUALS, Cause.TWO_FORECASTS)
    if LATE in reasons:
        # A forecast is lost only if even its first issue is late.
        late = rows.first_issues[reasons[rows.first_issues] == LATE]
        amounts[late] = leads = rows.leads(late, rules, lead)
        causes[late] = np.where(leads == NO_TIME, Cause.NO_ISSUE_TIME, Cause.NO_TIMELY_ISSUE)
    # Most rows have no cause. They are counted at once, and one stands for all of its owner and reason.
    others, kind = np.flatnonzero(causes), combine(owner, Key(reasons, len(REASONS)))
    plain = np.bincount(kind.numbers, minlength=kind.size)
    np.subtract.at(plain, kind.numbers[others], 1)
    kinds = np.append(np.flatnonzero(plain), kind.numbers[others])
    first = len(kinds) - len(others)
    group = compact(combine(Key(kinds, kind.size), Key(np.pad(causes[others], (first, 0)), len(Cause))))
    shape = (max(len(owner.values), 1), len(REASONS), len(Cause))
    whose, reason, cause = np.unravel_index(group.values, shape)
    caused = group.take(slice(first, None))
    return (
        owner.values.take(whose)
        .reset_index(drop=True)
        .assign(
            reason=reason,
            cause=cause,
            count=totals(group, np.append(plain[plain > 0], np.ones(len(others)))).astype(np.int64),
            period=extremes(np.fmin, caused, rows.period.values[rows.period.codes[others]]),
            least=extremes(np.fmin, caused, amounts[others]),
            most=extremes(np.fmax, caused, amounts[others]),
        )
    )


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
    is_lost = ~counts["cause"].isin([Cause.NONE, Cause.UNFINISHED, Cause.WRONG_SCALE])
    counts = counts.assign(lost=counts["count"] * is_lost)
    rows = sum_by(counts[["agent", "reason", "count", "lost"]], ["agent", "reason"])
    rows = rows.assign(name=rows["agent"], lead=None) if agents is None else rows.join(agents, on="agent")
    # A lead leaves the later issues out on purpose.
    on_purpose = rows["lead"].notna() & (rows["reason"] == LATE)
    if counts["cause"].any():
        forecasts = rows["lost"].where(rows["reason"] != SCORED, rows["count"])
        rows["forecasts"] = forecasts.groupby(rows["agent"]).transform("sum")
        rows["all_rows"] = rows.groupby("agent")["count"].transform("sum")
        rows["any_timely"] = rows["agent"].isin(rows["agent"][rows["reason"].isin([NO_ACTUAL, SCORED])])
        rows["all_series"] = rows["agent"].map(counts.groupby("agent")["series"].nunique())
        found = rows.reset_index().merge(_main_causes(counts), on=["agent", "reason"]).set_index("index")
        has_no_loss = on_purpose[found.index] & found["any_timely"]
        found = found[~has_no_loss | (found["cause"] == Cause.NO_ISSUE_TIME)]
        is_common = found["rows"] >= _NOTABLE_SHARE * found["forecasts"]
        notable = found[is_common | found["cause"].isin(_ALWAYS_NOTABLE)]
        notes = Notes(timezone, rules, unforecast)
        rows["cause"] = found["cause"].map(lambda cause: Cause(cause).name.lower())
        rows["note"] = pd.Series({row.Index: notes.write(row) for row in notable.itertuples()})
        rows["suggested_settings"] = pd.Series(
            {row.Index: suggest_settings(row) for row in notable.itertuples()}
        )
    rows.loc[on_purpose, "lost"] = 0
    named = {"agent": rows["agent"].replace("", NO_AGENT), "reason": np.array(REASONS)[rows["reason"]]}
    return rows.drop(columns=["name", "lead"]).assign(**named, source=source)


def _main_causes(counts: pd.DataFrame) -> pd.DataFrame:
    """For each agent and reason, the cause with most rows, and its first series as an example."""
    # Only bands have the facts about periods' lengths.
    caused = counts[counts["cause"] > 0].reindex(columns=counts.columns.union(_TIMELINE_FACTS))
    keys = ["agent", "reason", "cause"]
    examples = caused.sort_values("series").drop_duplicates(keys)[
        [*keys, "series", "period", *_TIMELINE_FACTS]
    ]
    found = (
        caused.groupby(keys, as_index=False)
        .agg(rows=("count", "sum"), names=("series", "size"), least=("least", "min"), most=("most", "max"))
        .merge(examples)
    )
    # Periods of different lengths come first, since the review must know of them however few they are.
    rank = found["rows"].where(found["cause"] != Cause.PERIOD_LENGTH, np.inf)
    return found.loc[rank.groupby([found["agent"], found["reason"]]).idxmax()]
