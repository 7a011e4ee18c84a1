"""The latest month, the open alerts and the outlook, for Prometheus.

No label holds a month or a message, so the number of time series does not grow with time.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, get_args

import pandas as pd
from prometheus_client import Metric, generate_latest

from pipelines.common.alert import Kind, Severity
from pipelines.common.months import month_bounds
from pipelines.pages.alerts import open_faults
from pipelines.pages.health import health
from pipelines.review.figures.results import Level, Status
from pipelines.review.month import MonthReview
from pipelines.settings.model import Settings
from pipelines.store.ledger import Ledger
from pipelines.store.outlook import count_limits, read_outlook
from pipelines.store.store import ResultsStore

MOST_SCORECARDS = 1000


def render_metrics(settings: Settings, ledgers: Sequence[Ledger], latest: MonthReview | None) -> bytes:
    """The first of the `ledgers` is the store's own."""
    metrics = [*_own_state(settings, ledgers), *_outlook(ledgers[0].store)]
    metrics += _month(latest) if latest else []
    registry: Any = SimpleNamespace(collect=lambda: metrics)
    return generate_latest(registry)


def _metric(name: str, meaning: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    """A gauge, or a counter if its name ends in `_total`. With `labels`, `values` is keyed by theirs."""
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(f"bandwatch_{name}".removesuffix("_total"), meaning, kind)
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        texts = key if isinstance(key, tuple) else (key,)
        metric.add_sample(f"bandwatch_{name}", dict(zip(labels, texts, strict=True)), value)
    return metric


def _own_state(settings: Settings, ledgers: Sequence[Ledger]) -> Iterator[Metric]:
    ran, _, due = health(ledgers[0], settings)
    yield _metric("next_month_due_timestamp_seconds", "When the next month to check is due.", due.timestamp())
    if ran:
        yield _metric("last_good_run_timestamp_seconds", "When a run last checked a month.", ran.timestamp())
    counts = Counter({(kind, severity): 0 for kind in get_args(Kind) for severity in get_args(Severity)})
    worst = (min(fault, key=lambda alert: alert.urgency) for fault in open_faults(ledgers))
    counts.update((alert.kind, alert.severity) for alert in worst)
    yield _metric("open_alerts", "Alerts that are open.", counts, "kind", "severity")
    owed = {one.name: sum(len(ledger.unsent(one.name)) for ledger in ledgers) for one in settings.channels}
    yield _metric("undelivered_events", "Events that a channel is still owed.", owed, "channel")
    reads = ledgers[0].store.total_reads().items()
    for unit, meaning in [("queries", "Queries made of the sources."), ("rows", "Rows pulled from them.")]:
        yield _metric(f"source_{unit}_total", meaning, {task: own[unit] for task, own in reads}, "task")


def _outlook(store: ResultsStore) -> Iterator[Metric]:
    """A figure that is not known has no sample, so it cannot read as zero."""
    if (rows := read_outlook(store, first_agent=True, most=MOST_SCORECARDS).set_index("series")).empty:
        return
    as_of = pd.Timestamp(rows["as_of"].iloc[0], tz="UTC").timestamp()
    yield _metric("outlook_as_of_timestamp_seconds", "The outlook's as-of day, at midnight in UTC.", as_of)
    tally = dict.fromkeys(["at_risk", "unknown", "within_limit"], 0) | count_limits(store)
    yield _metric("outlook_limits", "Series with a limit, by their status.", tally, "status")
    for name, meaning, values in [
        ("needed", "The level to hold.", rows["needed"]),
        ("limit", "The limit that demand is held against.", rows["limit"]),
        ("breach_ratio", "The chance of passing the limit.", rows["breach_pct"] / 100),
    ]:
        yield _metric(f"outlook_{name}", meaning, values.dropna().to_dict(), "series")


def _month(review: MonthReview) -> Iterator[Metric]:
    start = month_bounds(review.month, review.settings.timezone)[0].timestamp()
    yield _metric("latest_month_timestamp_seconds", "The start of the latest scored month.", start)
    tally = {status.style: review.tally[status] for status in Status}
    yield _metric("agents", "Agents by their status in the latest month.", tally, "status")
    results = sorted((one for agent in review.agents for one in agent.current), key=lambda one: one.badness)
    shown, rest = results[:MOST_SCORECARDS], results[MOST_SCORECARDS:]
    yield _metric("scorecards_left_out", "Scorecards beyond the worst that are listed.", len(rest))
    verdicts = {(one.agent, one.promise, one.verdict): 1 for one in shown}
    yield _metric("verdict", "1 for the verdict in the latest month.", verdicts, "agent", "level", "verdict")
    scored = {(one.agent, one.promise): one for one in shown if isinstance(one, Level) and one.periods}
    covered = {key: one.covered / one.periods for key, one in scored.items()}
    yield _metric("coverage_ratio", "The share of periods inside the band.", covered, "agent", "level")
    promised = {key: one.target_pct / 100 for key, one in scored.items()}
    yield _metric("promise_ratio", "The share that was promised.", promised, "agent", "level")
