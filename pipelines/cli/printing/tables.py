"""Rows on stdout: the main columns as a table for people, or all as JSON or CSV."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

import click
import pandas as pd
import tabulate
from wcwidth import wcswidth

from pipelines.cli.printing.terminal import line_width, say
from pipelines.common.records import plain_records, to_csv
from pipelines.common.wording import MISSING, UNPRINTABLE, listed, printable
from scoring.planning.costs import cost_totals_table
from scoring.schema.levels import level_name

# The tables that can be asked for. A terminal shows these columns; JSON and CSV have them all.
MAIN_COLUMNS = {
    "scorecards": "month agent level periods coverage_pct bounds under_provisioned verdict evidence"
    " typical_lead shortfall_sum idle_sum cost findings",
    "rows": "month agent source reason count note",
    "gaps": "month agent series kind since until",
    "metrics": "month agent metric value acceptable status",
    "slices": "month agent level dimension slice periods coverage_pct bounds hot_spot shortfall_sum",
    "leaderboard": "month peer_group rank places agent verdict relative_skill relative_skill_unscaled"
    " completeness_pct rivals",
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
_NARROWEST_WRAP = 30


def print_results(what: str, frame: pd.DataFrame, output_format: str) -> None:
    if output_format != "table":
        print_table(frame, output_format)
        return
    if frame.empty:
        say(f"No {what}.")
        return
    columns = _print_main_columns(frame, MAIN_COLUMNS[what])
    if what == "leaderboard" and "relative_skill_unscaled" not in columns:
        say("There is no relative skill. Check that the baseline agent has scored bands.")
    if "peer_group" in columns:
        say("Only agents that forecast the same series, periods and aggregate are ranked together.")
    if what == "corrections" and frame["headroom"].isna().any():
        say(f"{frame['headroom'].isna().sum():,} of {len(frame):,} have too little history for a correction.")
    if what == "costs":
        _print_cost_totals(frame)


def _print_cost_totals(costs: pd.DataFrame) -> None:
    if capped := costs.loc[costs["periods_at_capacity"] > 0, "series"].unique().tolist():
        say(f"Demand was capped by capacity, so the true shortfall is at least that shown: {listed(capped)}.")
    if costs["idle_sum"].isna().all():
        say("There is no idle capacity for an infinite band, or in a month that only release 1.0 has scored.")
    elif costs["cost"].isna().all():
        say("There is no cost without prices. Set both shortfall_cost and idle_cost under [[series]].")
    else:
        click.echo()
        _print_main_columns(cost_totals_table(costs), "month agent level series_count priced_series cost")


def _print_main_columns(frame: pd.DataFrame, names: str) -> list[str]:
    """Print the named columns, with the scope after the first and without the empty ones. Returns them."""
    frame, (first, *others) = _readable(frame), names.split()
    wanted = [first, *(["lead", "group"] if {"label", "group"} <= {*frame} else []), *others]
    columns = [name for name in wanted if name in frame and frame[name].notna().any()]
    print_table(frame, "table", columns, _SPARE_COLUMNS.split())
    return columns


def _readable(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows with the columns that only a person is shown."""
    frame = frame.copy()
    if "target_pct" in frame:
        levels = zip(frame["target_pct"], frame["below_pct"], strict=True)
        frame["level"] = [None if pd.isna(level[0]) else level_name(*level) for level in levels]
    if "coverage_lower" in frame:
        bounds = zip(frame["coverage_lower"], frame["coverage_upper"], strict=True)
        frame["bounds"] = [None if pd.isna(a) else f"{100 * a:.1f}–{100 * b:.1f}%" for a, b in bounds]
    if "typical_lead_hours" in frame:
        frame["typical_lead"] = frame["typical_lead_hours"].map(_lead_text, "ignore")
    if "best_rank" in frame:
        best, worst = (frame[name].astype("str") for name in ("best_rank", "worst_rank"))
        frame["places"] = best.where(best == worst, best + "–" + worst)
    if "zero_width" in frame and not frame["zero_width"].any():
        del frame["zero_width"]
    for edge in {"since", "until"} & {*frame.select_dtypes("datetimetz")}:
        frame[edge] = frame[edge].dt.strftime("%Y-%m-%d %H:%M")
    return frame


def _lead_text(hours: float) -> str:
    return f"{hours / 24:.3g}d" if abs(hours) >= 24 else f"{hours:.2g}h"


def print_table(
    frame: pd.DataFrame, output_format: str, columns: Sequence[str] | None = None, spare: Sequence[str] = ()
) -> None:
    """Print every column as JSON or CSV, or `columns` as a table. A narrow terminal drops `spare` in turn."""
    if output_format != "table":
        text = _json(plain_records(frame)) if output_format == "json" else to_csv(frame)
        # Files are UTF-8 whatever the locale.
        click.echo(text.encode(), nl=False)
    elif len(frame):
        _print_for_people(frame[list(columns or frame.columns)], spare)


def _json(rows: list[dict[str, Any]]) -> str:
    lines = (json.dumps(row, allow_nan=False, ensure_ascii=False) for row in rows)
    # JSON may hold some characters raw that a terminal would obey.
    escaped = [UNPRINTABLE.sub(lambda char: f"\\u{ord(char[0]):04x}", line) for line in lines]
    return "[\n" + ",\n".join(escaped) + "\n]\n" if rows else "[]\n"


def _print_for_people(frame: pd.DataFrame, spare: Sequence[str]) -> None:
    """Only the last column wraps, so that no figure is ever cut."""
    rows, numeric = plain_records(frame), set(frame.select_dtypes("number"))
    cells = {name: [_cell(row[name]) for row in rows] for name in frame}
    widths = {name: max(map(wcswidth, {name, *column})) for name, column in cells.items()}
    for name in spare:
        if not _room_to_wrap(widths):
            widths.pop(name, None)
    shown, last = {name: cells[name] for name in widths}, [*widths][-1]
    if 0 < (room := _room_to_wrap(widths)) < widths[last]:
        shown[last] = [textwrap.fill(cell, room) for cell in cells[last]]
    tabulate.MIN_PADDING = 0
    alignment = ["right" if name in numeric else "left" for name in shown]
    table = tabulate.tabulate(shown, "keys", colalign=alignment, disable_numparse=True)
    header, rule, body = table.split("\n", 2)
    click.echo(f"{header}\n{'─' * len(rule)}\n{body}")
    if left_out := [name for name in spare if name in cells and name not in shown]:
        say(f"Widen the terminal to see {', '.join(left_out)} too.")


def _room_to_wrap(widths: dict[str, int]) -> int:
    """The width that is left for the last column, or 0 if that is too little."""
    *others, last = widths.values()
    room = line_width() - sum(others) - 2 * len(others)
    return room if room >= min(last, _NARROWEST_WRAP) else 0


def _cell(value: Any) -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return printable(str(value))
