"""Reads a judged month, and the alerts so far, into a review."""

from collections.abc import Sequence

from pipelines.common.alert import Alert, scope_of
from pipelines.review.figures.month import MonthFigures
from pipelines.review.figures.tables import reader
from pipelines.review.findings import KINDS
from pipelines.review.findings.recovery import ROWS_BACK
from pipelines.review.judgement import judge_in_memory
from pipelines.review.month import MonthReview
from pipelines.settings.model import Settings
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import Tables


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
        tables: For `reader`. Without a judgement, as when files are scored, the month is judged first.
        rules: Those that the month was scored with.
        alerts: Every open one, and those of the last few months. Only the main scope has any.
    """
    if "judged_agents" not in tables:
        tables = tables | judge_in_memory(tables, [month], rules, settings)
    alerts = [alert for alert in alerts if alert.month <= month and scope == MAIN]
    alerted = {
        (where, name)
        for alert in alerts
        for figures in alert.figures or [{}]
        for where in (MAIN, scope_of(figures))
        if alert.state == "open" and (name := alert.agent_of(figures))
    }
    review = MonthReview(MonthFigures(month, scope, reader(tables, month), rules, settings, alerted), alerts)
    _follow_stop_alerts(review)
    _add_reasons_to_stay_open(review)
    return review


def _follow_stop_alerts(review: MonthReview) -> None:
    """An agent is missed for as long as its alert is open, and no longer once that was resolved by hand."""
    stops = [
        (alert, review.agent(alert.agent_of(figures)), figures["forecast"], figures["last_month"])
        for alert in review.alerts
        for figures in alert.figures
        if alert.kind == "agent_stopped" and figures.get("last_month")
    ]
    for alert, agent, kind, last in stops:
        seen = [month for month, given in agent.results.items() if any(one.kind == kind for one in given)]
        is_excluded = kind == "bands" and any(gap.kind == "excluded" for gap in agent.gaps)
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
        why = next(reasons(review, alert), None)
        if why and agent:
            agent.still_open.setdefault(alert.month, why)
            agent.is_still_missed |= alert.kind == "agent_stopped"
        elif why:
            review.still_open.append(f"The alert about the data of {alert.month} stays open: {why}.")
