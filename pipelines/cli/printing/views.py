"""How each result table is shown to a person: its main columns, and what must be said beside it."""

from typing import TYPE_CHECKING

import click

from pipelines.cli.printing.output import print_table
from pipelines.cli.printing.terminal import say
from pipelines.common.wording import listed

if TYPE_CHECKING:
    import pandas as pd

# What fits a terminal. JSON and CSV have every column.
MAIN_COLUMNS = {
    "scorecards": "month agent level periods coverage_pct bounds under_provisioned verdict evidence"
    " typical_lead shortfall_sum idle_sum cost findings",
    "rows": "month agent source reason count note",
    "gaps": "month agent series kind since until",
    "metrics": "month agent metric value acceptable status",
    "slices": "month agent level dimension slice periods coverage_pct bounds hot_spot shortfall_sum",
    "leaderboard": "month rank places agent verdict relative_skill relative_skill_unscaled completeness_pct"
    " rivals",
    "trends": "month agent level verdict severity streak window_coverage_pct window_evidence",
    "corrections": "month agent level series zero_width headroom low_change evidence coverage_pct"
    " corrected_coverage_pct",
    "costs": "month agent level series shortfall_sum idle_sum cost cheapest_quantile_pct",
    "probabilities": "month agent events verdict evidence nll brier brier_skill ece accuracy",
    "watch": "as_of agent level periods coverage_pct status evidence_pct warned_on projected_pct",
    "labels": "month series label value",
    "alerts": "month agent lead part kind severity state delivery",
    "revisions": "month revision current scored_at fingerprint code_version",
}
# What gives way on a narrow terminal, in this order.
_SPARE_COLUMNS = (
    "under_provisioned typical_lead relative_skill_unscaled shortfall_sum accuracy"
    " brier_skill nll window_coverage_pct window_evidence rivals source code_version bounds streak"
    " evidence_pct as_of idle_sum corrected_coverage_pct"
)


def print_results(what: str, frame: "pd.DataFrame", output_format: str) -> None:
    if output_format != "table":
        print_table(frame, output_format)
        return
    if frame.empty:
        say(f"No {what}.")
        return
    frame = _readable(frame)
    # A column with nothing in it only takes room.
    scope = " lead group " if "label" in frame and "group" in frame else " "
    wanted = MAIN_COLUMNS[what].replace(" ", scope, 1).split()
    columns = [name for name in wanted if name in frame and frame[name].notna().any()]
    print_table(frame, "table", columns, _SPARE_COLUMNS.split())
    if what == "leaderboard" and "relative_skill_unscaled" not in columns:
        say("There is no relative skill. Check that the baseline agent has scored bands.")
    if what == "corrections" and frame["headroom"].isna().any():
        say(f"{frame['headroom'].isna().sum():,} of {len(frame):,} have too little history for a correction.")
    if what == "costs":
        _print_cost_totals(frame)


def _print_cost_totals(costs: "pd.DataFrame") -> None:
    from scoring.planning.costs import cost_totals_table

    if capped := costs.loc[costs["periods_at_capacity"] > 0, "series"].unique().tolist():
        say(f"Demand was capped by capacity, so the true shortfall is at least that shown: {listed(capped)}.")
    if costs["idle_sum"].isna().all():
        say("There is no idle capacity for an infinite band, or in a month that only release 1.0 has scored.")
    elif costs["cost"].isna().all():
        say("There is no cost without prices. Set both shortfall_cost and idle_cost under [[series]].")
    if costs["cost"].isna().all():
        return
    totals = _readable(cost_totals_table(costs))
    wanted = ["month", "lead", "group", "agent", "level", "series_count", "priced_series", "cost"]
    click.echo()
    print_table(totals, "table", [name for name in wanted if name in totals and totals[name].notna().any()])


def _readable(frame: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    from scoring.schema.levels import level_name

    if "target_pct" in frame:
        levels = zip(frame["target_pct"], frame["below_pct"], strict=True)
        frame = frame.assign(level=[None if pd.isna(level[0]) else level_name(*level) for level in levels])
    if "typical_lead_hours" in frame:
        frame = frame.assign(typical_lead=frame["typical_lead_hours"].map(_lead_text, "ignore"))
    if "until" in frame and "since" in frame:
        frame = frame.assign(
            **{name: frame[name].dt.strftime("%Y-%m-%d %H:%M") for name in ("since", "until")}
        )
    if "best_rank" in frame:
        best, worst = (frame[name].astype("str") for name in ("best_rank", "worst_rank"))
        frame = frame.assign(places=best.where(best == worst, best + "–" + worst))
    if "zero_width" in frame and not frame["zero_width"].any():
        frame = frame.drop(columns="zero_width")
    if "coverage_lower" in frame:
        bounds = zip(frame["coverage_lower"], frame["coverage_upper"], strict=True)
        frame = frame.assign(
            bounds=[None if pd.isna(a) else f"{100 * a:.1f}–{100 * b:.1f}%" for a, b in bounds]
        )
    return frame


def _lead_text(hours: float) -> str:
    return f"{hours / 24:.3g}d" if abs(hours) >= 24 else f"{hours:.2g}h"
