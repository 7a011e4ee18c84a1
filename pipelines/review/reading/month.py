"""Reads a judged month, and the alerts so far, into a review."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.finding import scope_of
from pipelines.review.agent import AgentReview
from pipelines.review.figures import results
from pipelines.review.figures.costs import read_costs
from pipelines.review.figures.gaps import gaps_by_group, gaps_of, typed_gaps
from pipelines.review.figures.leads import longer_leads_sentence, unscored_leads
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Judgement, RowCount, typed
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.tables import Key, Read, keyed, keys_of, reader
from pipelines.review.findings import KINDS
from pipelines.review.findings.recovery import ROWS_BACK
from pipelines.review.judgement import judge_in_memory
from pipelines.review.month import MonthReview
from pipelines.review.reading.agents import key_rows, read_agents
from pipelines.settings.model import Settings
from scoring.schema.columns import LEVEL
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.scoped import in_other_scopes, in_scope
from scoring.schema.tables import Tables

HISTORY_MONTHS = 12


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
        tables: Any may be absent, or hold other months and scopes too. Without a judgement among them, as
            when files are scored, the month is judged first.
        rules: Those that the month was scored with.
        alerts: Every open one, and those of the last few months. Only the main scope has any.
    """
    if "judged_agents" not in tables:
        tables = tables | judge_in_memory(tables, [month], rules, settings)
    read_all = reader(tables, month)

    def read(name: str, months: int = 1) -> pd.DataFrame:
        return in_scope(read_all(name, months), scope)

    alerts = [alert for alert in alerts if alert.month <= month and scope == MAIN]
    feeds, owners = read_all("presence"), Owners(settings, read_all("labels", 2))
    presence = feeds[feeds["feed"] == "bands"]
    alerted = {Key(MAIN, alert.agent) for alert in alerts if alert.agent and alert.state == "open"}
    found = read_agents(month, read, presence, rules, alerted, HISTORY_MONTHS)
    agents = {key.agent: agent for key, agent in found.items()}
    if scope == MAIN:
        for one in _read_other_scopes(month, read_all, presence, rules, alerts):
            agents[one.name].other_scopes.append(one)

    gaps = gaps_by_group(typed_gaps(read_all("judged_gaps"), settings.timezone), owners, rules.group_by)
    counts, own_counts = typed(RowCount, read("rows")), defaultdict(list)
    for row in counts:
        own_counts[row.agent].append(row)
    checksums = presence.groupby("agent")["checksum"].sum().to_dict()
    for key, agent in found.items():
        agent.gaps, agent.rows = gaps_of(gaps, key), Rows(own_counts[agent.name])
        agent.stopped, agent.lost_too_many = agent.judgement.stops, agent.judgement.lost_too_many
        agent.checksum = checksums.get(agent.name)
    _add_what_is_only_shown(agents, read)
    if scope == MAIN and rules.leads:
        for name, sentences in unscored_leads(read_all("rows")).items():
            agents[name].unscored_leads = sentences

    limit_pct = next(
        iter(read_all("judged_agents")["max_unscorable_pct"]), settings.alerts.max_unscorable_pct
    )
    review = MonthReview(
        month, scope, rules, settings, alerts, agents, Rows(counts), limit_pct, presence, owners
    )
    review.longer_leads = longer_leads_sentence(read("longer_leads"))
    _follow_stop_alerts(review)
    _add_reasons_to_stay_open(review)
    return review


def _read_other_scopes(
    month: str, read: Read, presence: pd.DataFrame, rules: Rules, alerts: Sequence[Alert]
) -> list[AgentReview]:
    """Each agent in each other scope where it is in trouble or has an alert."""
    if (cards := in_other_scopes(read("scorecards"))).empty:
        return []
    alerted = {(scope_of(each), one.agent) for one in alerts if one.state == "open" for each in one.figures}
    judged = dict(keyed(Judgement, read("judged_agents")))
    wanted = [
        key
        for key in dict.fromkeys(keys_of(cards))
        if key in alerted
        or judged[key].severity
        or judged[key].is_lost_lead
        or (judged[key].is_doubtful and not key.scope.group)
    ]
    if not wanted:
        return []
    chosen = key_rows(wanted)

    def read_wanted(name: str, months: int = 1) -> pd.DataFrame:
        return rows.merge(chosen) if "lead" in (rows := read(name, months)) else rows[:0]

    found = read_agents(month, read_wanted, presence, rules, wanted, 1)
    return [found[key] for key in wanted]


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


def _follow_stop_alerts(review: MonthReview) -> None:
    """An agent is missed for as long as its alert is open, and no longer once that was resolved by hand."""
    stops = [
        (alert, review.agent(alert.agent), figures["forecast"], figures["last_month"])
        for alert in review.alerts
        if alert.kind == "agent_stopped"
        for figures in alert.figures
        if figures.get("last_month")
    ]
    for alert, agent, kind, last in stops:
        seen = [month for month, given in agent.results.items() if any(one.kind == kind for one in given)]
        is_excluded = kind == results.BANDS and any(gap.kind == "excluded" for gap in agent.gaps)
        if alert.state == "open" and max(seen, default=last) < review.month and not is_excluded:
            agent.stopped.setdefault(kind, max(seen, default=last))
    for alert, agent, kind, last in stops:
        if alert.resolved_by_hand and alert.month < review.month and agent.stopped.get(kind) == last:
            del agent.stopped[kind]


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
