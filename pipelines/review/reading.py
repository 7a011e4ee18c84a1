"""Reads a judged month, and the alerts so far, into a review."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.finding import scope_of
from pipelines.common.memory import release_memory
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import gaps_by_group, gaps_of, typed_gaps
from pipelines.review.figures.leads import longer_leads_sentence, unscored_leads
from pipelines.review.figures.misses import Misses, rank_series
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import (
    BANDS,
    AnyRow,
    Coverage,
    Level,
    Probabilities,
    Result,
    Row,
    RowCount,
    Slice,
    typed,
)
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.tables import Key, Read, by_key, keyed, keys_of, reader
from pipelines.review.findings import KINDS
from pipelines.review.findings.recovery import ROWS_BACK
from pipelines.review.judgement import Judgement, judge_in_memory, without_dead_meters
from pipelines.review.month import MonthReview
from pipelines.settings.model import Settings
from scoring.bands.hot_spots import telling_hot_spots
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import resolve_rules
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import in_other_scopes, in_scope
from scoring.schema.tables import Tables

HISTORY_MONTHS = 12
_MOST_HOT_SPOTS = 8
_SHORTEST_MONTH_HOURS = 28 * 24
_KEY = [*SCOPE, "agent"]

_Agents = dict[Key, AgentReview]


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
    # The review's many small objects cannot use the memory that reading the tables has freed.
    release_memory()
    read_all = reader(tables, month)

    def read(name: str, months: int = 1) -> pd.DataFrame:
        return in_scope(read_all(name, months), scope)

    alerts = [alert for alert in alerts if alert.month <= month and scope == MAIN]
    feeds, owners = read_all("presence"), Owners(settings, read_all("labels", 2))
    presence = feeds[feeds["feed"] == "bands"]
    named = (one.agent_of(each) for one in alerts if one.state == "open" for each in one.figures or [{}])
    alerted = {Key(MAIN, name) for name in named if name}
    agents = _read_agents(month, read, presence, rules, owners, alerted)
    if scope == MAIN:
        for one in _read_other_scopes(month, read_all, presence, rules, owners, alerts):
            agents[Key(MAIN, one.name)].other_scopes.append(one)

    gaps = gaps_by_group(typed_gaps(read_all("judged_gaps"), settings.timezone), owners, rules.group_by)
    counts = by_key(RowCount, read("rows"))
    checksums = presence.groupby("agent")["checksum"].sum().to_dict()
    idle_leads = unscored_leads(read_all("rows")) if scope == MAIN and rules.all_leads else {}
    misses, shifts = Misses(read_all, rules, settings.timezone), by_key(Coverage, read_all("shifts"))
    for key, agent in agents.items():
        for one in agent.scopes:
            one.misses, one.shifts = misses, shifts[Key(one.scope, one.name)]
        agent.gaps, agent.rows = gaps_of(gaps, key), Rows(counts[key])
        for one in agent.other_scopes:
            one.rows = Rows(agent.rows.off_scale)
        agent.stopped, agent.lost_too_many = agent.judgement.stops, agent.judgement.lost_too_many
        agent.checksum, agent.unscored_leads = checksums.get(agent.name), idle_leads.get(agent.name, {})
    _add_what_is_only_shown(agents, read)

    limits = read_all("judged_agents")["max_unscorable_pct"]
    review = MonthReview(
        month,
        scope,
        rules,
        settings,
        alerts,
        everyone={agent.name: agent for agent in agents.values()},
        rows=Rows(typed(RowCount, read("rows"))),
        max_unscorable_pct=next(iter(limits), settings.alerts.max_unscorable_pct),
        presence=presence,
        owners=owners,
        read_all=read_all,
        shifts=[row for rows in shifts.values() for row in rows],
        longer_leads=longer_leads_sentence(read("longer_leads")),
    )
    _follow_stop_alerts(review)
    _add_reasons_to_stay_open(review)
    return review


def _read_other_scopes(
    month: str, read: Read, presence: pd.DataFrame, rules: Rules, owners: Owners, alerts: Sequence[Alert]
) -> list[AgentReview]:
    """Each agent in each other scope where it is in trouble or has an alert."""
    alerted = {
        (scope_of(each), one.agent_of(each)) for one in alerts if one.state == "open" for each in one.figures
    }
    judged = dict(keyed(Judgement, in_other_scopes(read("judged_agents"))))
    wanted = [
        key
        for key in dict.fromkeys(keys_of(in_other_scopes(read("scorecards"))))
        if key in alerted
        or judged[key].severity
        or judged[key].is_lost_lead
        or (judged[key].is_doubtful and not key.scope.group)
    ]
    if not wanted:
        return []
    chosen = _key_rows(wanted)

    def read_wanted(name: str, months: int = 1) -> pd.DataFrame:
        """This month's rows alone: the history of another scope is not needed."""
        return rows.merge(chosen) if "lead" in (rows := read(name)) else rows[:0]

    agents = _read_agents(month, read_wanted, presence, rules, owners, wanted)
    return [agents[key] for key in wanted]


def _read_agents(
    month: str, read: Read, presence: pd.DataFrame, rules: Rules, owners: Owners, alerted: Collection[Key]
) -> _Agents:
    """Every agent with a result in the last year. The `alerted` always come, and with their series."""
    results: list[tuple[Key, Result]] = [
        *keyed(Level, read("scorecards", HISTORY_MONTHS)),
        *keyed(Probabilities, read("probabilities", HISTORY_MONTHS)),
    ]
    judged = dict(keyed(Judgement, read("judged_agents")))
    keys = sorted(dict.fromkeys([*judged, *dict(results), *alerted]), key=lambda key: key.agent)
    agents = {key: AgentReview(key.agent, month, key.scope, judged.get(key, Judgement())) for key in keys}
    for key, result in sorted(results, key=lambda pair: pair[1].month):
        agents[key].results.setdefault(result.month, []).append(result)
        if result.month == month and isinstance(result, Probabilities):
            result.severity = agents[key].judgement.probabilities_severity
    for level, trend in _with_levels(agents, keyed(Coverage, read("trends"))):
        vars(level).update(vars(trend))
    for level, dead in _with_levels(agents, keyed(Coverage, read("dead_meters"))):
        level.is_due_to_frozen_demand = bool(level.severity and dead.explains_verdict)
    for agent in agents.values():
        for of_a_month in agent.results.values():
            of_a_month.sort(key=lambda result: result.badness)

    if len(slices := without_dead_meters(read("slices"), read("dead_meters"))):
        _add_hot_spots(agents, telling_hot_spots(slices, rules))
        _add_slices(agents, slices)
        troubled = [key for key, one in judged.items() if one.severity or one.is_doubtful]
        series = slices[slices["dimension"] == "series"].merge(_key_rows({*troubled, *alerted}))
        _add_series(agents, rank_series(series, owners), presence, rules)
    return agents


def _key_rows(keys: Iterable[Key]) -> pd.DataFrame:
    """A frame that picks the rows of those agents from any table that it is merged with."""
    return pd.DataFrame([(*key.scope, key.agent) for key in keys], columns=_KEY, dtype="str")


def _with_levels(agents: _Agents, rows: Iterable[tuple[Key, AnyRow]]) -> Iterator[tuple[Level, AnyRow]]:
    """Each row, after the scorecard that it is about."""
    for key, row in rows:
        for result in agents[key].current:
            if isinstance(result, Level) and result.level == row.level:
                yield result, row


def _add_hot_spots(agents: _Agents, hot: pd.DataFrame) -> None:
    counts = Counter(keys_of(hot))
    for key, spots in by_key(Slice, hot.groupby(_KEY, dropna=False).head(_MOST_HOT_SPOTS)).items():
        agents[key].hot_spots, agents[key].hot_spot_count = spots, counts[key]


def _add_slices(agents: _Agents, slices: pd.DataFrame) -> None:
    """The slices of each agent's worst level. Its series are only counted."""
    levels = ((key, agent.worst_level) for key, agent in agents.items())
    followed = [(*key.scope, key.agent, *level.level) for key, level in levels if level]
    keys = [*SCOPE, *AGENT_LEVEL]
    slices = slices[slices["periods"] > 0].merge(
        pd.DataFrame(followed, columns=keys).astype(slices.dtypes[keys])
    )
    is_series = slices["dimension"] == "series"
    others = by_key(Slice, slices[~is_series])
    for key, count in Counter(keys_of(slices[is_series])).items():
        agents[key].slices, agents[key].series_count = others[key], count


def _add_series(agents: _Agents, series: pd.DataFrame, presence: pd.DataFrame, rules: Rules) -> None:
    with_demand = presence["demand_periods"].astype(float)
    codes, distinct = resolve_rules(rules, presence["agent"], presence["series"])
    # Demand is then counted in samples, so go by how many of the bands' steps fit in any month.
    in_samples = pd.array([bool(own.aggregate or own.period_length) for own in distinct], bool)[codes]
    with_demand = with_demand.clip(
        upper=(_SHORTEST_MONTH_HOURS // presence["step_hours"]).fillna(1).where(in_samples)
    )
    due = presence["periods"].clip(lower=with_demand)
    series = series.merge(presence[["agent"]].assign(slice=presence["series"], due_periods=due), "left")
    for key, own in by_key(Slice, series).items():
        agents[key].series = own


def _add_what_is_only_shown(agents: _Agents, read: Read) -> None:
    for table in ("metrics", "reliability"):
        for key, rows in by_key(Row, read(table)).items():
            setattr(agents[key], table, rows)


def _follow_stop_alerts(review: MonthReview) -> None:
    """An agent is missed for as long as its alert is open, and no longer once that was resolved by hand."""
    stops = [
        (alert, review.agent(alert.agent_of(figures)), figures["forecast"], figures["last_month"])
        for alert in review.alerts
        if alert.kind == "agent_stopped"
        for figures in alert.figures
        if figures.get("last_month")
    ]
    for alert, agent, kind, last in stops:
        seen = [month for month, given in agent.results.items() if any(one.kind == kind for one in given)]
        is_excluded = kind == BANDS and any(gap.kind == "excluded" for gap in agent.gaps)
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
            agent.still_open.setdefault(alert.month, why)
            agent.is_still_missed |= alert.kind == "agent_stopped"
        else:
            review.still_open.append(f"The alert about the data of {alert.month} stays open: {why}.")
