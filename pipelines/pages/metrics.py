"""The latest month and the open alerts, for Prometheus.

No label holds a month, a series or a message, so the number of time series does not grow with time.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import pandas as pd
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.core import CounterMetricFamily

from pipelines.common.alert import Alert
from pipelines.common.finding import Kind, Severity
from pipelines.common.months import month_bounds
from pipelines.pages.health import Health
from pipelines.review.figures.results import Level
from pipelines.review.figures.status import Status
from pipelines.review.month import MonthReview

MOST_SCORECARDS = 1000


class _Gauges(CollectorRegistry):
    def add(self, name: str, meaning: str, value: float) -> None:
        Gauge(f"bandwatch_{name}", meaning, registry=self).set(value)

    def add_each(self, name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> None:
        gauge = Gauge(f"bandwatch_{name}", meaning, labels.split(), registry=self)
        for key, value in values.items():
            gauge.labels(*key).set(value)


@dataclass(eq=False)
class _SourceReads:
    by_task: Mapping[str, Counter[str]]

    def collect(self) -> Iterator[CounterMetricFamily]:
        for unit, meaning in [
            ("queries", "Queries made of the sources."),
            ("rows", "Rows pulled from them."),
        ]:
            family = CounterMetricFamily(f"bandwatch_source_{unit}", meaning, labels=["task"])
            for task, reads in self.by_task.items():
                family.add_metric([task], reads[unit])
            yield family


def render_metrics(
    latest: MonthReview | None,
    health: Health,
    open_alerts: Sequence[Alert],
    undelivered: Mapping[str, int],
    reads: Mapping[str, Counter[str]],
    outlook: pd.DataFrame,
) -> bytes:
    gauges = _Gauges()
    due = health.due_at.timestamp()
    gauges.add("next_month_due_timestamp_seconds", "When the next unchecked month is due.", due)
    if health.last_good_run:
        ran = health.last_good_run.timestamp()
        gauges.add("last_good_run_timestamp_seconds", "When a run last checked a month.", ran)
    none = {(kind, severity): 0 for kind in get_args(Kind) for severity in get_args(Severity)}
    counts = Counter((alert.kind, alert.severity) for alert in open_alerts)
    gauges.add_each("open_alerts", "Alerts that are open.", "kind severity", {**none, **counts})
    owed = {(channel,): events for channel, events in undelivered.items()}
    gauges.add_each("undelivered_events", "Events that a channel is still owed.", "channel", owed)
    gauges.register(_SourceReads(reads))
    if len(outlook):
        _add_outlook(gauges, outlook)
    if latest:
        _add_month(gauges, latest)
    return generate_latest(gauges)


def _add_outlook(gauges: _Gauges, rows: pd.DataFrame) -> None:
    """`rows` has each series' first. A figure that is not known has no sample, so it cannot read as zero."""
    as_of = pd.Timestamp(rows["as_of"].iloc[0], tz="UTC").timestamp()
    gauges.add("outlook_as_of_timestamp_seconds", "The outlook's as-of day, at midnight in UTC.", as_of)
    limited = rows.dropna(subset="limit")["status"]
    tally = {(status,): (limited == status).sum() for status in ("at_risk", "unknown", "within_limit")}
    gauges.add_each("outlook_limits", "Series with a limit, by their status.", "status", tally)
    shown = rows.head(MOST_SCORECARDS).set_index("series")
    for name, meaning, values in [
        ("needed", "The level to hold.", shown["needed"]),
        ("limit", "The limit that demand is held against.", shown["limit"]),
        ("breach_ratio", "The chance of passing the limit.", shown["breach_pct"] / 100),
    ]:
        by_series = {(series,): value for series, value in values.dropna().items()}
        gauges.add_each(f"outlook_{name}", meaning, "series", by_series)


def _add_month(gauges: _Gauges, review: MonthReview) -> None:
    start, _ = month_bounds(review.month, review.settings.timezone)
    gauges.add("latest_month_timestamp_seconds", "The start of the latest scored month.", start.timestamp())
    tally = {(status.style,): review.tally[status] for status in Status}
    gauges.add_each("agents", "Agents by their status in the latest month.", "status", tally)

    results = [result for agent in review.agents for result in agent.current]
    shown = sorted(results, key=lambda result: result.badness)[:MOST_SCORECARDS]
    gauges.add(
        "scorecards_left_out", "Scorecards beyond the worst that are listed.", len(results) - len(shown)
    )
    verdicts = {(one.agent, one.promise, one.verdict): 1 for one in shown}
    gauges.add_each("verdict", "1 for the verdict in the latest month.", "agent level verdict", verdicts)
    scored = {(one.agent, one.promise): one for one in shown if isinstance(one, Level) and one.periods}
    covered = {key: one.covered / one.periods for key, one in scored.items()}
    gauges.add_each("coverage_ratio", "The share of periods inside the band.", "agent level", covered)
    promised = {key: one.target_pct / 100 for key, one in scored.items()}
    gauges.add_each("promise_ratio", "The share that was promised.", "agent level", promised)
