"""The frame API: everything the pipeline computes, for data that fits in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from scoring.arrays.codes import Coded, Ints, code_column, code_text, totals
from scoring.arrays.frames import Columns
from scoring.bands.gaps import gaps_of_months
from scoring.bands.leaderboard import rank_bands
from scoring.bands.severity import FALSE_PAGES_PER_YEAR
from scoring.bands.tally.batch import tally_batch
from scoring.bands.tally.errors import error_sketches
from scoring.bands.tally.merging import merge_tallies
from scoring.bands.trends import trends_table
from scoring.month import month_tables
from scoring.pairing.actuals import demand_for
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.clocks import local_times
from scoring.pairing.reasons import NO_ACTUAL, SCORED
from scoring.planning.corrections import corrected_bands, corrections_table
from scoring.probabilities.scores import probability_scorecard
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.conversion import source_table
from scoring.schema.labels import NO_LABELS, Labels, listed_labels
from scoring.schema.names import checked_timezone
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope, in_other_scopes, select_rows, without_scope
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Census, Source
from scoring.schema.tables import Tables, conform, stack, without_categories

_BAND_TABLES = ("scorecards", "rows", "metrics", "slices", "leaderboard", "trends")
_PROBABILITY_TABLES = ("probabilities", "reliability", "rows")
_BATCH_ROWS = 300_000


def score_bands(
    bands: pd.DataFrame,
    demand: pd.DataFrame | None = None,
    *,
    timezone: str = "UTC",
    lead: str | None = None,
    by: str | None = None,
    labels: pd.DataFrame | None = None,
    **rules: Any,
) -> Tables:
    """Score every month of some bands.

    Args:
        bands: The columns of `forecast_bands`.
        demand: The columns of `realised_demand`. Leave it out if `bands` has an `actual` column.
        timezone: Where months begin, and the zone of times that have no offset.
        lead: Score the bands issued at least this long ahead, such as `28d`.
        by: A label, such as `team`. Each of its values is scored by itself.
        labels: `series` and a column for each label. Leave it out if `bands` or `demand` has the columns.
        **rules: Any of the `[scoring]` settings, such as `forecasts="all"`. `agents` and `series` are
            lists of their entries, such as `[{"name": "peak-*", "aggregate": "max"}]`.

    Returns:
        The frames `scorecards`, `rows`, `metrics`, `slices`, `leaderboard` and `trends`, by name. With
        `lead` or `by`, each has the columns `lead`, `label` and `group` too. With the settings `leads` or
        `group_by` instead, such frames for all scopes are added, as `scoped_scorecards` and so on.

    Raises:
        ValueError: A column is missing or unreadable, or a rule is wrong.

    Example:
        >>> bands = pd.DataFrame({"period": ["2026-03-01", "2026-03-02"], "actual": [100, 130]})
        >>> bands = bands.assign(agent="a", series="cpu", target_pct=90, low=95, high=105)
        >>> score_bands(bands)["scorecards"][["month", "periods", "covered", "verdict", "evidence"]]
             month  periods  covered        verdict evidence
        0  2026-03        2        1  overconfident     weak
    """
    frames, chosen = _frames(bands, demand), Rules(**rules).including(lead, by)
    if labels is None and chosen.group_by:
        columns = ["series", *chosen.group_by]
        labels = pd.concat(rows.filter(columns).drop_duplicates() for rows in frames.values())
    labelled = NO_LABELS if labels is None else Labels(listed=listed_labels(labels))
    tables = score_sources(frames, timezone, chosen, labelled)
    found = {name: select_rows(tables[name], lead, by) for name in _BAND_TABLES}
    if "scopes" in tables and not (lead or by):
        found |= {f"scoped_{name}": in_other_scopes(tables[name]) for name in _BAND_TABLES}
    return found


def score_probabilities(
    probabilities: pd.DataFrame, outcomes: pd.DataFrame | None = None, *, timezone: str = "UTC", **rules: Any
) -> Tables:
    """Score every month of some probability forecasts, as `score_bands` does for bands.

    Args:
        probabilities: The columns of `forecast_probabilities`.
        outcomes: The columns of `realised_outcomes`. Leave it out if `probabilities` has an `outcome` column.

    Returns:
        The frames `probabilities`, `reliability` and `rows`, by name.
    """
    outcomes = probabilities if outcomes is None else outcomes
    frames = {PROBABILITIES.name: probabilities, OUTCOMES.name: outcomes}
    tables = score_sources(frames, timezone, Rules(**rules))
    return {name: select_rows(tables[name], None, None) for name in _PROBABILITY_TABLES}


def probability_metrics(probability: ArrayLike, outcome: ArrayLike) -> dict[str, Any]:
    """The metrics and verdict of one set of probabilities, whatever months they span.

    Raises:
        ValueError: The lengths differ, a probability is outside [0, 1], or an outcome is not 0 or 1.

    Example:
        >>> round(probability_metrics([0.92, 1.0], [1, 0])["ece"], 2)
        0.46
    """
    stated, happened = np.asarray(probability, dtype=float), np.asarray(outcome, dtype=float)
    if stated.ndim != 1 or stated.shape != happened.shape:
        raise ValueError("probability and outcome must be two lists of the same length")
    if not ((stated >= 0) & (stated <= 1)).all() or not np.isin(happened, (0, 1)).all():
        raise ValueError("each probability must be from 0 to 1, and each outcome 0 or 1")
    return probability_scorecard(stated, happened)


@np.errstate(all="ignore")
def relative_skill(
    bands: pd.DataFrame,
    demand: pd.DataFrame | None = None,
    *,
    by: Literal["period", "series"] | None = None,
    lead: str | None = None,
    timezone: str = "UTC",
    **rules: Any,
) -> pd.DataFrame:
    """The leaderboard over all the rows at once, or one for each period or series.

    The other arguments are those of `score_bands`.
    """
    if by not in ("period", "series", None):
        raise ValueError(f"by must be 'period', 'series' or None, not {by!r}")
    chosen, band_rows = Rules(**rules), _dated_table(BANDS, bands, timezone)
    demand_rows = _dated_table(DEMAND, bands if demand is None else demand, timezone)
    paired = BandsWithActuals(band_rows, demand_rows, timezone, chosen)
    scored = np.flatnonzero(paired.rows.assign_reasons(chosen, lead) == SCORED)

    def board(rows: Ints) -> pd.DataFrame:
        some = paired.scored(rows)
        if by == "period":
            # A period's scores are scaled by its own demand.
            pool, actual = np.arange(len(some.sequences)), some.actual[some.sequences.starts]
            some = replace(some, pool=pool, demand=Columns(pool=pool, actual=actual))
        return without_scope(rank_bands(some, chosen))

    if by is None:
        return board(scored).drop(columns="month")
    keys = band_rows[by].take(paired.given_rows[scored]).to_pandas()
    boards = [board(scored[group.index]).assign(month=key) for key, group in keys.groupby(keys)]
    return pd.concat(boards or [board(scored)], ignore_index=True).rename(columns={"month": by})


def correct_bands(
    bands: pd.DataFrame, demand: pd.DataFrame | None = None, *, timezone: str = "UTC", **rules: Any
) -> pd.DataFrame:
    """Correct each band by its series' errors in the months that had ended when it was issued.

    The arguments are those of `score_bands`. Bands that have no actual yet are corrected too.

    Returns:
        The bands in their order and in the canonical columns. The column `correction` says `corrected`,
        `other_lead`, `unchanged`, `too_little_history` or `invalid`.

    Example:
        >>> bands = pd.DataFrame({"period": pd.date_range("2026-03-01", "2026-04-01"), "actual": 130})
        >>> bands = bands.assign(agent="a", series="cpu", target_pct=90, low=95, high=105)
        >>> correct_bands(bands)[["high", "correction"]].tail(2).round()
             high          correction
        30  105.0  too_little_history
        31  130.0           corrected
    """
    errors = errors_by_lead(_frames(bands, demand), timezone, Rules(**rules))
    return corrected_bands(source_table(BANDS, bands, timezone), errors, timezone)


def learn_corrections(
    bands: pd.DataFrame,
    demand: pd.DataFrame | None = None,
    *,
    timezone: str = "UTC",
    lead: str | None = None,
    **rules: Any,
) -> pd.DataFrame:
    """The `corrections` table: what to change after each month, per agent, level and series.

    The arguments are those of `score_bands`.
    """
    chosen = Rules(**rules).without_scopes().including(lead, None)
    errors = errors_by_lead(_frames(bands, demand), timezone, chosen)[Scope(lead)]
    return without_scope(corrections_table(errors, sorted(errors["month"].unique())))


def score_sources(
    frames: Tables,
    timezone: str,
    rules: Rules,
    labels: Labels = NO_LABELS,
    false_pages: float = FALSE_PAGES_PER_YEAR,
) -> Tables:
    """Every table, for each month that has forecasts. `frames` is keyed by source name."""
    tables = score_months(frames, timezone, rules, labels)
    # Gaps bear only on the severity of a broken promise.
    broken = set(tables["scorecards"]["month"][tables["scorecards"]["verdict"] == "overconfident"])
    gaps = gaps_of_months(tables["presence"], sorted(broken), timezone, rules)
    months = tables["rows"]["month"].unique().tolist()
    return tables | {"trends": trends_table(tables | {"gaps": gaps}, months, false_pages)}


def score_months(frames: Tables, timezone: str, rules: Rules, labels: Labels = NO_LABELS) -> Tables:
    """As `score_sources`, but only the tables that depend on one month's rows alone."""
    labels.check(rules.group_by)
    scored = []
    for month, rows in monthly_rows(frames, timezone, rules):
        Census(month).add(rows[BANDS.name])
        batches = _in_batches(rows[BANDS.name], rows[DEMAND.name])
        tally = merge_tallies(tally_batch(*batch, timezone, rules, labels, month=month) for batch in batches)
        events = rows[PROBABILITIES.name], rows[OUTCOMES.name]
        scored.append(month_tables(month, tally, *events, timezone, rules))
    names = scored[0] if scored else MONTH_TABLES
    return {name: stack(name, [without_categories(name, month[name]) for month in scored]) for name in names}


@np.errstate(all="ignore")
def errors_by_lead(frames: Tables, timezone: str, rules: Rules) -> dict[Scope, pd.DataFrame]:
    """The `errors` table of the main scope and of each lead, as a run stores them, and no other table."""
    monthly: dict[Scope, list[pd.DataFrame]] = {Scope(lead): [] for lead in (None, *rules.all_leads)}
    for month, rows in monthly_rows(frames, timezone, rules):
        paired = BandsWithActuals(rows[BANDS.name], rows[DEMAND.name], timezone, rules)
        for scope, found in monthly.items():
            bands = paired.every_issue(scope.lead)
            errors = error_sketches(bands)
            agents = bands.agent.values[errors["agent"]]
            found.append(conform("errors", errors.assign(month=month, agent=agents)))
    return {scope: stack("errors", found) for scope, found in monthly.items()}


def bands_at_lead(bands: pa.Table, lead: str, timezone: str, rules: Rules) -> pa.Table:
    """For each period, the newest band that was issued that far ahead. They keep their order."""
    latest = rules.model_copy(update={"forecasts": "latest", "allow_late": False, "exclusions": ()})
    paired = BandsWithActuals(bands, DEMAND.schema.empty_table(), timezone, latest)
    return bands.take(np.sort(paired.given_rows[paired.rows.assign_reasons(latest, lead) == NO_ACTUAL]))


def _in_batches(bands: pa.Table, demand: pa.Table) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Whole series, about `_BATCH_ROWS` at a time. Scoring takes several times the memory of its rows."""
    if len(bands) <= _BATCH_ROWS:
        yield bands, demand
        return
    series, of_demand = code_text(bands["series"]), code_text(demand["series"])
    batch_of = np.cumsum(totals(series)) // _BATCH_ROWS
    # A series without bands has place −1, and so goes with the last batch.
    demand_batch = batch_of[series.values.get_indexer(of_demand.values)]
    for batch in np.unique(batch_of):
        its_bands, its_demand = (batch_of == batch)[series.codes], (demand_batch == batch)[of_demand.codes]
        yield bands.filter(its_bands), demand.filter(its_demand)


def monthly_rows(frames: Tables, timezone: str, rules: Rules) -> Iterator[tuple[str, dict[str, pa.Table]]]:
    """Each month that has forecasts, with the rows of each source that a run of it would read."""
    rows = {name: _dated_table(source, frames.get(name), timezone) for name, source in SOURCES.items()}
    months = {each.name: _local_months(rows[each.name], timezone) for each in (BANDS, DEMAND, PROBABILITIES)}
    for month in np.union1d(months[BANDS.name].values, months[PROBABILITIES.name].values):
        chosen = {name: (its.values == month)[its.codes] for name, its in months.items()}
        cut_down = {name: rows[name].filter(wanted) for name, wanted in chosen.items() if not wanted.all()}
        if rules.has_spans:
            cut_down[DEMAND.name] = demand_for(rows[DEMAND.name], np.array([month]), timezone, rules)
        yield str(month), rows | cut_down


def _frames(bands: pd.DataFrame, demand: pd.DataFrame | None) -> Tables:
    return {BANDS.name: bands, DEMAND.name: bands if demand is None else demand}


def _dated_table(source: Source, frame: pd.DataFrame | None, timezone: str) -> pa.Table:
    table = source_table(source, frame, checked_timezone(timezone))
    if "period" in source.columns and table["period"].null_count:
        raise ValueError(f"{source.name} has {table['period'].null_count} rows without a period")
    return table


def _local_months(table: pa.Table, timezone: str) -> Coded:
    period = code_column(table["period"])
    return Coded(period.codes, local_times(period.values, timezone).to_numpy("M8[M]"))
