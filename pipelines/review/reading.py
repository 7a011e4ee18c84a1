"""Reads result tables, and the alerts so far, into a month's review."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from pipelines.common.months import add_months, month_range
from pipelines.results.alert_records import Alert
from pipelines.review import results
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview
from pipelines.review.quality import Rows
from pipelines.review.recovery import why_still_open
from pipelines.review.results import Level, Probabilities, RowCount, Slice, typed
from pipelines.settings.model import Settings
from scoring.bands.hot_spots import telling_hot_spots
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import LEVEL, PROMISE, Tables, conform

HISTORY_MONTHS = 12
# How long an agent is missed for. More than one month, since that one may have been a backfill.
MONTHS_EXPECTED = 3
_MOST_HOT_SPOTS = 8
_MOST_SERIES = 6


def history_months(month: str, count: int = HISTORY_MONTHS) -> list[str]:
    return month_range(add_months(month, 1 - count), month)


def review_month(
    month: str,
    tables: Tables,
    rules: Rules,
    settings: Settings,
    alerts: Sequence[Alert] = (),
    scope: Scope = MAIN,
) -> MonthReview:
    """Any of `tables` may be absent, and any may hold other months too."""

    def table(name: str, months: Sequence[str] = (month,)) -> pd.DataFrame:
        frame = tables.get(name, conform(name))
        return frame[frame["month"].isin(months)]

    alerts = [alert for alert in alerts if alert.month <= month]
    cards = table("scorecards", history_months(month))
    cards = cards.merge(table("trends").drop(columns="verdict"), "left", ["month", *PROMISE])
    slices = table("slices")
    series = slices[slices["dimension"] == "series"].rename(columns={"slice": "worst_series"})
    cards = cards.merge(series[["month", *PROMISE, "worst_series", "shortfall_sum", "shortfall_max"]], "left")
    stated = table("probabilities", history_months(month))
    agents = _agents(month, [*typed(Level, cards), *typed(Probabilities, stated)], alerts)
    counts = typed(RowCount, table("rows"))
    _add_rows(agents, counts, settings.alerts.max_unscorable_pct)
    for metric in typed(results.Metric, table("metrics")):
        agents[metric.agent].metrics.append(metric)
    for tenth in typed(results.ReliabilityBin, table("reliability")):
        agents[tenth.agent].reliability.append(tenth)
    for rank in typed(results.Rank, table("leaderboard")):
        agents[rank.agent].leaderboard.append(rank)
    _add_hot_spots(agents, telling_hot_spots(slices, rules.tolerance_pct))
    _add_slices(agents, slices)
    _add_traces(agents, table("traces"))

    review = MonthReview(month, scope, rules, settings, {"slices": slices}, alerts, agents, Rows(counts))
    for alert in alerts:
        is_earlier = alert.state == "open" and alert.month < month and alert.kind == "overconfident"
        if is_earlier and alert.agent and (why := why_still_open(review, alert)):
            agents[alert.agent].still_open.append(f"Its alert of {alert.month} stays open: {why}.")
    return review


def _agents(month: str, found: Sequence[results.Result], alerts: Sequence[Alert]) -> dict[str, AgentReview]:
    names = {result.agent for result in found} | {a.agent for a in alerts if a.agent and a.state == "open"}
    agents = {name: AgentReview(name, month) for name in sorted(names)}
    last_seen: dict[tuple[str, str], str] = {}
    for result in sorted(found, key=lambda result: (result.month, result.badness)):
        agents[result.agent].results.setdefault(result.month, []).append(result)
        last_seen[result.agent, result.kind] = result.month

    stops = [
        (alert, (alert.agent, figures["forecast"]), figures["last_month"])
        for alert in alerts
        if alert.kind == "agent_stopped" and alert.agent
        for figures in alert.figures
    ]
    missed = {feed: last for alert, feed, last in stops if alert.state == "open"}
    retired = {(feed, last) for alert, feed, last in stops if alert.resolved_by_hand and alert.month < month}
    for feed, last in (missed | last_seen).items():
        expected = feed in missed or last >= add_months(month, -MONTHS_EXPECTED)
        if last < month and expected and (feed, last) not in retired:
            agents[feed[0]].stopped[feed[1]] = last
    return agents


def _add_rows(agents: dict[str, AgentReview], counts: Sequence[RowCount], limit_pct: float) -> None:
    by_agent = defaultdict(list)
    for row in counts:
        by_agent[row.agent].append(row)
    for name in by_agent.keys() & agents.keys():
        agents[name].rows = Rows(by_agent[name])
        agents[name].lost_too_many = agents[name].rows.lost_over(limit_pct)


def _add_traces(agents: dict[str, AgentReview], traces: pd.DataFrame) -> None:
    columns = {name: traces[name].to_numpy() for name in (*LEVEL, "low", "high", "actual")}
    columns["period"] = traces["period"].to_numpy("datetime64[us]")
    for name, rows in traces.groupby("agent").indices.items():
        agents[name].trace = {column: values[rows] for column, values in columns.items()}
        agents[name].trace["series"] = traces["series"].iat[rows[0]]


def _add_hot_spots(agents: dict[str, AgentReview], hot: pd.DataFrame) -> None:
    for name, count in hot["agent"].value_counts().items():
        agents[name].hot_spot_count = count
    for spot in typed(Slice, hot.groupby("agent").head(_MOST_HOT_SPOTS)):
        agents[spot.agent].hot_spots.append(spot)


def _add_slices(agents: dict[str, AgentReview], slices: pd.DataFrame) -> None:
    """The slices of each agent's focus level; of its series, only the worst."""
    followed = pd.DataFrame(
        [(name, *one.focus.level, one.focus.worst_series) for name, one in agents.items() if one.focus],
        columns=[*PROMISE, "worst"],
    ).astype(slices.dtypes[PROMISE])
    slices = slices[slices["periods"] > 0].merge(followed)
    series = slices[slices["dimension"] == "series"].assign(
        is_worst=lambda rows: rows["slice"] == rows["worst"]
    )
    for name, count in series["agent"].value_counts().items():
        agents[name].series_count = count
    series = series.sort_values(["is_worst", "hot_spot", "coverage_pct"], ascending=[False, False, True])
    for part in (series.groupby("agent").head(_MOST_SERIES), slices[slices["dimension"] != "series"]):
        for row in typed(Slice, part):
            agents[row.agent].slices.append(row)
