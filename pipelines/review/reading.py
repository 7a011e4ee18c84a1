"""Reads result tables, and the alerts so far, into a month's review."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from pipelines.common.months import add_months, month_range
from pipelines.review import results
from pipelines.review.agent import AgentReview
from pipelines.review.costs import read_costs
from pipelines.review.detail import Read, read_agents, read_other_scopes
from pipelines.review.excuses import excuse_dead_meters
from pipelines.review.findings import KINDS
from pipelines.review.gaps import Gap, read_gaps
from pipelines.review.leads import longer_leads_sentence, unscored_leads
from pipelines.review.month import MonthReview
from pipelines.review.quality import Rows
from pipelines.review.recovery import ROWS_BACK
from pipelines.review.results import RowCount, typed
from pipelines.review.series import Owners
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Alert
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps, unscored_series
from scoring.schema.columns import LEVEL
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, UNLABELLED, Scope
from scoring.schema.scoped import in_other_scopes, in_scope
from scoring.schema.tables import Tables, conform

HISTORY_MONTHS = 12
# How long an agent is missed for. More than one month, since that one may have been a backfill.
MONTHS_EXPECTED = 3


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
    """Review one scope. The main scope's review also has what is wrong in the others.

    Args:
        tables: Any may be absent, or hold other months and scopes too.
        rules: Those that the month was scored with.
        alerts: Every open one, and those of the last few months. Only the main scope has any.
    """

    def read_all(name: str, months: int = 1) -> pd.DataFrame:
        frame, wanted = tables[name] if name in tables else conform(name), history_months(month, months)
        # Mostly a table has no other months, and looking is quicker than filtering.
        is_whole = frame.empty or set(frame["month"].unique().tolist()) <= set(wanted)
        return frame if is_whole else frame[frame["month"].isin(wanted)]

    def read(name: str, months: int = 1) -> pd.DataFrame:
        return in_scope(read_all(name, months), scope)

    def read_others(name: str, months: int = 1) -> pd.DataFrame:
        return in_other_scopes(read_all(name, months))

    alerts = [alert for alert in alerts if alert.month <= month and scope == MAIN]
    feeds, owners = read_all("presence"), Owners(settings, read_all("labels", 2))
    presence = feeds[feeds["feed"] == "bands"]
    found = read_all("gaps")
    if "gaps" not in tables:
        found = find_gaps(read_all("presence", PRESENCE_MONTHS), month, settings.timezone, rules)
    if scope == MAIN and len(unscored := unscored_series(presence, read("slices"), rules, settings.timezone)):
        found = pd.concat([found, unscored])
        found = found[(found["kind"] != "unscored") | ~found.duplicated(["agent", "series"])]
    gaps = _gaps_in(scope, read_gaps(found, presence, owners, settings.timezone), owners)

    watched = {alert.agent for alert in alerts if alert.agent and alert.state == "open"}
    agents = read_agents(month, scope, read, presence, rules, watched, HISTORY_MONTHS)
    if scope == MAIN:
        for one in read_other_scopes(month, read_others, presence, rules, alerts):
            agents[one.name].elsewhere.append(one)
    for gap in gaps:
        if gap.agent in agents:
            agents[gap.agent].gaps.append(gap)
    for agent in agents.values():
        excuse_dead_meters(agent)
    _add_stops(month, agents, alerts)
    counts = typed(RowCount, read("rows"))
    _add_rows(agents, counts, settings.alerts.max_unscorable_pct)
    for name, checksum in presence.groupby("agent")["checksum"].sum().items():
        if name in agents:
            agents[name].checksum = int(checksum)
    _add_what_is_only_shown(agents, read)

    review = MonthReview(month, scope, rules, settings, alerts, agents, Rows(counts), presence, owners)
    review.longer_leads = longer_leads_sentence(read("longer_leads"))
    if scope == MAIN and rules.leads:
        for name, sentences in unscored_leads(read_all("rows")).items():
            agents[name].unscored_leads = sentences
    _add_reasons_to_stay_open(review)
    return review


def _add_stops(month: str, agents: dict[str, AgentReview], alerts: Sequence[Alert]) -> None:
    last_seen = {
        (agent.name, result.kind): seen
        for agent in agents.values()
        for seen in sorted(agent.results)
        for result in agent.results[seen]
    }
    stops = [
        (alert, (alert.agent, figures["forecast"]), figures["last_month"])
        for alert in alerts
        if alert.kind == "agent_stopped" and alert.agent
        for figures in alert.figures
        if figures.get("last_month")
    ]
    missed = {feed: last for alert, feed, last in stops if alert.state == "open"}
    retired = {(feed, last) for alert, feed, last in stops if alert.resolved_by_hand and alert.month < month}
    for feed, last in (missed | last_seen).items():
        expected = feed in missed or last >= add_months(month, -MONTHS_EXPECTED)
        excused = feed[1] == results.BANDS and any(gap.kind == "excluded" for gap in agents[feed[0]].gaps)
        if last < month and expected and not excused and (feed, last) not in retired:
            agents[feed[0]].stopped[feed[1]] = last


def _gaps_in(scope: Scope, gaps: list[Gap], owners: Owners) -> list[Gap]:
    if not scope.label:
        return gaps
    labels = owners.labels([gap.series for gap in gaps])
    return [gap for gap in gaps if labels[gap.series].get(scope.label, UNLABELLED) == scope.group]


def _add_rows(agents: dict[str, AgentReview], counts: Sequence[RowCount], limit_pct: float) -> None:
    by_agent = defaultdict(list)
    for row in counts:
        by_agent[row.agent].append(row)
    for name in by_agent.keys() & agents.keys():
        agents[name].rows = Rows(by_agent[name])
        agents[name].lost_too_many = agents[name].rows.lost_over(limit_pct)


def _add_what_is_only_shown(agents: dict[str, AgentReview], read: Read) -> None:
    for metric in typed(results.Metric, read("metrics")):
        agents[metric.agent].metrics.append(metric)
    for tenth in typed(results.ReliabilityBin, read("reliability")):
        agents[tenth.agent].reliability.append(tenth)
    for rank in typed(results.Rank, read("leaderboard")):
        agents[rank.agent].leaderboard.append(rank)
    for level in read_costs(read("costs")):
        agents[level.agent].costs[level.target_pct, level.below_pct] = level
    traces = read("traces")
    columns = {name: traces[name].to_numpy() for name in (*LEVEL, "low", "high", "actual")}
    columns["period"] = traces["period"].to_numpy("datetime64[us]")
    for name, rows in traces.groupby("agent").indices.items():
        agents[name].trace = {column: values[rows] for column, values in columns.items()}
        agents[name].trace["series"] = traces["series"].iat[rows[0]]


def _add_reasons_to_stay_open(review: MonthReview) -> None:
    """So that no page or check says that all is well while an earlier month's alert is held open."""
    for alert in review.alerts:
        is_earlier = alert.state == "open" and alert.month < review.month and not alert.is_group_part
        if not is_earlier or alert.kind not in KINDS:
            continue
        agent, evidence = review.everyone.get(alert.agent or ""), KINDS[alert.kind].closed_by
        # The review already tells this month's own gaps and broken promises.
        is_told = evidence is ROWS_BACK or (agent and agent.failing_scopes)
        reasons = evidence.against_replacing if is_told else evidence.against_recovery
        if not (why := next(reasons(review, alert), None)):
            continue
        if agent:
            agent.still_open.append(f"Its alert of {alert.month} stays open: {why}.")
            agent.is_still_missed |= alert.kind == "agent_stopped"
        else:
            review.still_open.append(f"The alert about the data of {alert.month} stays open: {why}.")
