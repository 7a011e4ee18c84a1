"""An overconfident agent's month, in words that can be read on a phone."""

from collections import defaultdict
from operator import itemgetter
from typing import Any

import pandas as pd

from pipelines.common.finding import Finding
from pipelines.common.records import records
from pipelines.common.wording import one_line
from scoring.schema.levels import level_name
from scoring.schema.tables import LEVEL, SEVERITY_BY_EVIDENCE, Tables

PROBABILITIES = "probabilities"
NAME_LIMIT = 80
Figures = dict[str, Any]

_OTHERS_SHOWN = 4
_TREND = ["severity", "streak", "window_months", "window_coverage_pct", "window_evidence", "widening_factor"]
_SHORTFALL = ["shortfall_sum", "shortfall_max"]
_BAND = [
    *LEVEL,
    *["periods", "covered", "coverage_pct", "coverage_lower", "coverage_upper", "evidence"],
    *["under_provisioned", "over_provisioned", "worst_series", *_SHORTFALL, *_TREND],
]
_PROBABILITY = ["events", "evidence", "calibration_slope", "brier", "ece", "mean_probability", "base_rate"]


def forecast_name(target_pct: float, below_pct: float) -> str:
    return "bands" if pd.isna(target_pct) else level_name(target_pct, below_pct)


def overconfident_agents(month: str, tables: Tables) -> list[Finding]:
    """One finding for each agent with an overconfident level or overconfident probabilities."""
    by_agent: dict[str, list[Figures]] = defaultdict(list)
    for figures in _band_figures(tables) + _probability_figures(tables["probabilities"]):
        by_agent[figures.pop("agent")].append(figures)
    return [_finding(month, agent, sorted(by_agent[agent], key=_worst_first)) for agent in sorted(by_agent)]


def _band_figures(tables: Tables) -> list[Figures]:
    level_of = itemgetter("agent", *LEVEL)
    cards = records(tables["scorecards"].query("verdict == 'overconfident'"))
    trends = {level_of(row): row for row in records(tables["trends"])}
    slices = tables["slices"].query("dimension == 'series'")
    worst = slices[slices["slice"].isin({card["worst_series"] for card in cards})]
    shortfalls = {(level_of(row), row["slice"]): row for row in records(worst)}
    figures = []
    for card in cards:
        row = shortfalls.get((level_of(card), card["worst_series"]), {}) | trends[level_of(card)] | card
        name = forecast_name(card["target_pct"], card["below_pct"])
        figures.append({"forecast": name} | {column: row.get(column) for column in ["agent", *_BAND]})
    return figures


def _probability_figures(probabilities: pd.DataFrame) -> list[Figures]:
    rows = records(probabilities.query("verdict == 'overconfident'")[["agent", *_PROBABILITY]])
    return [
        {"forecast": PROBABILITIES, "severity": SEVERITY_BY_EVIDENCE[row["evidence"]], **row} for row in rows
    ]


def _worst_first(figures: Figures) -> tuple[bool, float]:
    gap = figures.get("target_pct", 0) - figures.get("coverage_pct", 0)
    return figures["severity"] != "critical", -gap


def _finding(month: str, agent: str, figures: list[Figures]) -> Finding:
    worst, *others = figures
    details = _probability_lines(worst) if worst["forecast"] == PROBABILITIES else _band_lines(worst)
    if others:
        more = f"; and {len(others) - _OTHERS_SHOWN} more" if len(others) > _OTHERS_SHOWN else ""
        details.append(f"Also: {'; '.join(map(_headline, others[:_OTHERS_SHOWN]))}{more}.")
    return Finding(
        month=month,
        kind="overconfident",
        agent=agent,
        severity=worst["severity"],
        summary=f"{one_line(agent, NAME_LIMIT)} was overconfident in {month}: {_headline(worst)}",
        details=details,
        figures=figures,
    )


def _headline(figures: Figures) -> str:
    if figures["forecast"] == PROBABILITIES:
        return f"its probabilities were too extreme over {figures['events']:,} events"
    return f"promised {figures['forecast']}, covered {figures['coverage_pct']}%"


def _band_lines(card: Figures) -> list[str]:
    coverage = f"Covered {card['covered']:,} of {card['periods']:,} periods"
    if card["coverage_lower"] is not None and card["coverage_upper"] is not None:
        coverage += f"; true coverage is likely {card['coverage_lower']:.1%} to {card['coverage_upper']:.1%}"
    lines = [
        f"{coverage}.",
        f"Misses: {card['under_provisioned']:,} above the band, {card['over_provisioned']:,} below.",
    ]
    if card["worst_series"] is not None:
        shortfall = "never above the band"
        if card["shortfall_max"] != 0:
            most, in_all = _amount(card["shortfall_max"]), _amount(card["shortfall_sum"])
            shortfall = f"short by up to {most} ({in_all} in all)"
        lines.append(f"Worst series: {one_line(card['worst_series'], NAME_LIMIT)}, {shortfall}.")
    # Over three months the factor can be under 1 although this month failed; narrowing is no advice.
    if (card["widening_factor"] or 0) > 1:
        lines.append(f"Widen the bands ×{card['widening_factor']:.2f} to keep the promise.")
    if (card["streak"] or 0) > 1:
        lines.append(f"Overconfident {card['streak']} months in a row.")
    if card["severity"] != "critical":
        lines.append("This could still be chance.")
    elif card["evidence"] != "strong":
        lines.append(
            f"The last {card['window_months']} months together covered {card['window_coverage_pct']}%."
        )
    return lines


def _probability_lines(row: Figures) -> list[str]:
    lines = [
        f"Said {row['mean_probability']:.0%} on average; {row['base_rate']:.0%} happened.",
        f"Brier score {row['brier']:.3f}, calibration error {row['ece']:.3f}.",
    ]
    slope = row["calibration_slope"]
    if slope is not None and 0 < slope < 1:
        lines.append(f"Multiply its log-odds by {slope:.2f} to calibrate it.")
    return lines + ([] if row["severity"] == "critical" else ["This could still be chance."])


def _amount(value: float | None) -> str:
    if value is None:
        return "too much to count"
    return f"{value:,.0f}" if 100 <= value < 1e15 else f"{value:.3g}"
