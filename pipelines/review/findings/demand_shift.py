"""The finding about misses that several sound agents share: demand has shifted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pipelines.common.alert import Finding
from pipelines.common.wording import listed, number, short_name, short_names, which_series
from pipelines.review.figures.results import Coverage
from pipelines.review.figures.tables import grouped
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.month import MonthReview

_SERIES_SHOWN = 3


def find_demand_shift(review: MonthReview) -> Iterator[Finding]:
    """One finding for the month's shifts that are large, or explain what would otherwise be told."""
    shifts = [row for rows in review.figures.shifts.values() for row in rows]
    levels = [(agent, level) for agent in review.everyone.values() for level in agent.every_level]
    explained = [(level, row) for agent, level in levels for row in agent.explaining_shifts(level)]
    is_critical = any(level.shift_severity == "critical" for level, _ in explained)
    # Demand that stands still below the bands is a dead meter, which has its own alert.
    dead = set() if is_critical else {gap.series for gap in review.data_gaps if gap.kind == "frozen"}
    told = [*(row for _, row in explained), *(row for row in shifts if row.is_large)]
    if not (runs := _distinct_runs([row for row in told if row.is_above or row.series not in dead])):
        return
    worst, agents = runs[0], sorted({row.agent for row in shifts if row.series == runs[0].series})
    lines = {
        name: f"{short_name(name)}: {listed([_describe(run) for run in own], between='; ')}."
        for name, own in grouped(runs, lambda run: run.series).items()
    }
    if worst.is_above:
        hold = f"hold {number(worst.beyond)} above the bands for {short_name(worst.series)}"
        to_do = f"Find out what raised demand. If it can return, {hold}."
    else:
        to_do = f"Check that no traffic or metering was lost for {short_names(lines)}. "
        to_do += "If the fall was expected, as on a holiday, there is nothing to do."
    details = [to_do, f"{short_names(agents, 6)} all missed it, so the cause is in demand and not in them."]
    details += list(lines.values())[:_SERIES_SHOWN] if len(runs) > 1 else []
    details += [f"Also: {short_names(rest)}."] if (rest := list(lines)[_SERIES_SHOWN:]) else []
    yield Finding(
        month=review.month,
        kind="demand_shift",
        severity="critical" if is_critical else "warning",
        summary=f"Demand for {which_series(lines)} shifted: {_describe(worst)}",
        details=details,
        figures=[_figures(run) | {"agents": agents[:MOST_SERIES]} for run in runs[:MOST_SERIES]],
        **review.owners.about(None, lines),
    )


def _distinct_runs(rows: Sequence[Coverage]) -> list[Coverage]:
    """Each run once, the largest first. Of a series' runs that overlap at several leads, the longest."""
    runs: dict[tuple[str, bool], list[Coverage]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.first_day - row.last_day, -row.beyond)):
        same = runs[row.series, row.is_above]
        if not any(row.first_day <= run.last_day and run.first_day <= row.last_day for run in same):
            same.append(row)
    kept = (run for same in runs.values() for run in same)
    return sorted(kept, key=lambda run: (not run.is_above, -run.beyond / (abs(run.bound) or 1), run.series))


def _describe(run: Coverage) -> str:
    """Such as `up to 414 (49%) above the bands from 2023-02-02 to 2023-02-03`."""
    first, last = (f"{run.month}-{day:02}" for day in (run.first_day, run.last_day))
    size = number(run.beyond) + (f" ({run.beyond / abs(run.bound):.0%})" if run.bound else "")
    days = f"on {first}" if first == last else f"from {first} to {last}"
    return f"up to {size} {'above' if run.is_above else 'below'} the bands {days}"


def _figures(run: Coverage) -> dict[str, Any]:
    days = {"since": f"{run.month}-{run.first_day:02}", "until": f"{run.month}-{run.last_day:02}"}
    size = {"shift": run.beyond if run.is_above else -run.beyond, "bound": run.bound}
    return {"forecast": "bands", "series": [run.series], **days, **size}
