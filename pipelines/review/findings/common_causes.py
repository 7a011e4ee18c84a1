"""Findings about one cause that several agents share: demand has shifted, or their feed has stopped."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pipelines.common.finding import Finding
from pipelines.common.wording import listed, number, short_name, short_names, which_series
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Coverage
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.month import MonthReview

_SERIES_SHOWN = 3


def find_demand_shift(review: MonthReview) -> Iterator[Finding]:
    """One finding for the month's shifts that are large, or explain what would otherwise be told."""
    explained = [
        (level, row)
        for agent in review.everyone.values()
        for one in agent.scopes
        for level in one.levels
        for row in one.explaining_shifts(level)
    ]
    is_critical = any(level.shift_severity == "critical" for level, _ in explained)
    # Demand that stands still below the bands is a dead meter, which has its own alert.
    dead = set() if is_critical else {gap.series for gap in review.data_gaps if gap.kind == "frozen"}
    told = [*(row for _, row in explained), *(row for row in review.shifts if row.is_large)]
    if not (runs := _distinct_runs([row for row in told if row.is_above or row.series not in dead])):
        return
    worst, month = runs[0], review.month
    agents = sorted({row.agent for row in review.shifts if row.series == worst.series})
    by_series = defaultdict(list)
    for run in runs:
        by_series[run.series].append(_describe(run))
    lines = {name: f"{short_name(name)}: {listed(each, between='; ')}." for name, each in by_series.items()}
    others = [f"Also: {short_names(list(lines)[_SERIES_SHOWN:])}."] if len(lines) > _SERIES_SHOWN else []
    yield Finding(
        month=month,
        kind="demand_shift",
        severity="critical" if is_critical else "warning",
        summary=f"Demand for {which_series(lines)} shifted: {_describe(worst)}",
        details=[
            f"Find out what raised demand. If it can return, hold {number(worst.beyond)} above the bands "
            f"for {short_name(worst.series)}."
            if worst.is_above
            else f"Check that no traffic or metering was lost for {short_names(lines)}. If the fall was "
            "expected, as on a holiday, there is nothing to do.",
            f"{short_names(agents, 6)} all missed it, so the cause is in demand and not in them.",
            *(list(lines.values())[:_SERIES_SHOWN] if len(runs) > 1 else []),
            *others,
        ],
        figures=[_figures(run, agents) for run in runs[:MOST_SERIES]],
        **review.owners.about(None, lines),
    )


def _distinct_runs(rows: Sequence[Coverage]) -> list[Coverage]:
    """Each run once, the largest first. Of a series' runs that overlap at several leads, the longest."""
    runs: dict[tuple[str, bool], list[Coverage]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.first_day - row.last_day, -row.beyond)):
        same = runs[row.series, row.is_above]
        if not any(row.first_day <= run.last_day and run.first_day <= row.last_day for run in same):
            same.append(row)
    return sorted(
        (run for same in runs.values() for run in same),
        key=lambda run: (not run.is_above, -run.beyond / (abs(run.bound) or 1), run.series),
    )


def _describe(run: Coverage) -> str:
    """Such as `up to 414 (49%) above the bands from 2023-02-02 to 2023-02-03`."""
    first, last = (f"{run.month}-{day:02}" for day in (run.first_day, run.last_day))
    size = number(run.beyond) + (f" ({run.beyond / abs(run.bound):.0%})" if run.bound else "")
    days = f"on {first}" if first == last else f"from {first} to {last}"
    return f"up to {size} {'above' if run.is_above else 'below'} the bands {days}"


def _figures(run: Coverage, agents: list[str]) -> dict[str, Any]:
    days = {"since": f"{run.month}-{run.first_day:02}", "until": f"{run.month}-{run.last_day:02}"}
    size = {"shift": run.beyond if run.is_above else -run.beyond, "bound": run.bound}
    return {"forecast": "bands", "series": [run.series], **days, **size, "agents": agents[:MOST_SERIES]}


def merge_stops(
    stops: Sequence[Finding], owners: Owners, apart: Collection[str | None] = ()
) -> list[Finding]:
    """Agents that stopped at the same time share one finding. Those `apart` have an alert of their own."""

    def when(stop: Finding) -> str:
        return str(
            min(each.get("since") or each.get("last_month") or each["lead"] for each in stop.figures)[:10]
        )

    counts = Counter(when(stop) for stop in stops if stop.agent not in apart)
    if not (shared := [stop for stop in stops if stop.agent not in apart and counts[when(stop)] > 1]):
        return list(stops)
    agents = [stop.agent or "" for stop in shared]
    whose = owners.about(None, {note["name"]: note["line"] for stop in shared for note in stop.series})
    for key in ("owner", "runbook"):
        whose[key] = getattr(shared[0], key) if len({getattr(stop, key) for stop in shared}) == 1 else None
    feed = Finding(
        month=shared[0].month,
        kind="agent_stopped",
        severity="warning",
        summary=f"A feed of forecasts has stopped: {len(agents):,} agents fell silent together",
        details=[
            f"Check the job that loads the forecasts of {short_names(agents, 6)}. "
            "If they were retired, close this with `bandwatch alerts resolve` and its key.",
            *(f"{stop.summary}." for stop in shared[:_SERIES_SHOWN]),
        ],
        figures=[each | {"agent": stop.agent} for stop in shared for each in stop.figures],
        **whose,
    )
    return [feed, *(stop for stop in stops if stop.agent not in set(agents))]
