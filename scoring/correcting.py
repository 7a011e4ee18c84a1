"""The frame functions that correct bands, for data that fits in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.api import monthly_rows
from scoring.bands.tally.errors import error_sketches
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.reasons import NO_ACTUAL
from scoring.planning.corrected import corrected_bands
from scoring.planning.corrections import corrections_table
from scoring.schema.conversion import source_table
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.selection import without_scope
from scoring.schema.sources import BANDS, DEMAND
from scoring.schema.tables import conform, stack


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


@np.errstate(all="ignore")
def errors_by_lead(
    frames: Mapping[str, pd.DataFrame], timezone: str, rules: Rules
) -> dict[Scope, pd.DataFrame]:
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


def _frames(bands: pd.DataFrame, demand: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    return {BANDS.name: bands, DEMAND.name: bands if demand is None else demand}
