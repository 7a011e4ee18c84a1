"""The one rule for a month with too many unscorable rows, or none at all."""

import pandas as pd

from pipelines.settings.alerts import AlertSettings
from scoring.schema.tables import FAULTS, NO_AGENT

_NAMES_SHOWN = 3


def rows_scored(rows: pd.DataFrame) -> int:
    return int(rows.loc[rows["reason"] == "scored", "count"].sum())


def quality_problem(rows: pd.DataFrame, alert_settings: AlertSettings) -> str | None:
    """What is wrong with one month's `rows` table, in words, or None if nothing is."""
    if rows.empty:
        return "No forecasts were found, so nothing was scored. Check the warehouse and what feeds it."
    faults = rows[rows["reason"].isin(FAULTS)]
    scored, unscorable = rows_scored(rows), int(faults["count"].sum())
    if not scored:
        return f"None of the {int(rows['count'].sum()):,} rows could be scored: {_reasons(rows)}"
    total = scored + unscorable
    if 100 * unscorable > alert_settings.max_unscorable_pct * total:
        return (
            f"{unscorable:,} of {total:,} rows ({unscorable / total:.1%}) could not be scored, "
            f"over the limit of {alert_settings.max_unscorable_pct:g}%: {_reasons(faults)}"
        )
    # In a large fleet one agent's rows stay under any limit, and it would go unwatched in silence.
    counted = rows[rows["reason"].isin([*FAULTS, "scored"]) & (rows["agent"] != NO_AGENT)]
    own = counted.assign(lost=counted["count"].where(counted["reason"] != "scored", 0)).groupby(
        ["agent", "source"]
    )
    limit_pct = max(alert_settings.max_unscorable_pct, 50)
    lost = counted[100 * own["lost"].transform("sum") > limit_pct * own["count"].transform("sum")]
    lost = lost[lost["reason"] != "scored"]
    if lost.empty:
        return None
    agents = sorted(set(lost["agent"]))
    more = f" and {len(agents) - _NAMES_SHOWN} more" if len(agents) > _NAMES_SHOWN else ""
    return f"Most rows of {', '.join(agents[:_NAMES_SHOWN])}{more} could not be scored: {_reasons(lost)}"


def _reasons(rows: pd.DataFrame) -> str:
    """The counts by reason, largest first, and the advice that concerns most rows."""
    counts = rows.groupby("reason")["count"].sum().sort_values(ascending=False, kind="stable")
    listed = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    notes = rows.groupby("note")["count"].sum()
    return f"{listed}. {notes.idxmax()}" if len(notes) else f"{listed}."
