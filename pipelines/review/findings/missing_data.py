"""Findings about what could not be checked: agents that have stopped, and data that cannot be trusted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pipelines.common.alert import Alert
from pipelines.common.finding import Finding
from pipelines.common.wording import command, one_line, short_name
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import Gap
from pipelines.review.findings.common_causes import merge_stops
from pipelines.review.findings.recovery import MOST_SERIES, left_behind
from pipelines.review.month import MonthReview
from pipelines.review.text.explanations import Explanation, stop


def find_stopped_agents(review: MonthReview) -> list[Finding]:
    """An agent no longer forecasts: at all, on many of its series, or at a lead. Each stop is told once."""
    # An empty month is one fault, not one for each agent.
    if not review.rows.read:
        return []
    alerts = [alert for alert in review.alerts if alert.kind == "agent_stopped" and alert.was_opened]
    told = {
        (alert.agent_of(figures), figures["forecast"], figures.get("last_month"))
        for alert in alerts
        if alert.month < review.month
        for figures in alert.figures
        if alert.resolved_by_hand or alert.agent_of(figures) != left_behind(review, alert)
    }
    stops = []
    for agent in review.everyone.values():
        is_news = any((agent.name, *stop) not in told for stop in agent.stopped.items())
        if (is_news or not agent.stopped) and (explained := stop(agent)):
            stops.append(_stop(review, agent, explained))
    return merge_stops(stops, review.owners, {alert.agent for alert in alerts if alert.state == "open"})


def _stop(review: MonthReview, agent: AgentReview, explained: Explanation) -> Finding:
    month, gaps = review.month, [gap for gap in agent.gaps if gap.is_stop]
    figures: list[dict[str, Any]]
    lines = gap_lines(gaps)
    if agent.stopped:
        figures = [{"forecast": name, "last_month": last} for name, last in sorted(agent.stopped.items())]
        if lines and "bands" in agent.stopped:
            figures[0]["series"] = _sample(lines)
    elif gaps:
        # If it has nothing left, next month's silence is this same stop.
        are_gone = all(gap.kind == "no_bands" and not gap.until for gap in gaps)
        is_all = are_gone and len(gaps) >= agent.series_count
        figures = [each | {"last_month": month if is_all else None} for each in gap_figures(gaps)]
    else:
        figures = [{"forecast": "bands", "last_month": None, "lead": lead} for lead in agent.lost_leads]
        series = review.presence["series"][review.presence["agent"] == agent.name]
        lines = {name: f"Only shorter leads are left for {short_name(name)}." for name in series}
    return Finding(
        month=month,
        kind="agent_stopped",
        agent=agent.name,
        severity="warning",
        summary=explained.summary(agent.name),
        details=explained.lines,
        figures=figures,
        lead=figures[0].get("lead"),
        **review.owners.about(agent.name, lines),
    )


def find_poor_data(review: MonthReview) -> Iterator[Finding]:
    """The verdicts do not speak for the month, or bands were rewritten after they had failed."""
    month, scored = review.month, review.rows.scored
    if review.own_data_problems:
        has_gaps = any(gap.kind != "unscored" for gap in review.data_gaps)
        if review.rows.mismatched:
            what = f"Bands and actuals of {month} are for periods of different lengths"
        elif review.own_data_problems == review.lead_problems:
            what = f"A lead checked no forecast of {month}"
        elif has_gaps:
            what = f"{month} has gaps in its data"
        else:
            what = f"Too many rows of {month} could not be scored"
        again = f"run `{command('run', month=month)}`"
        to_do = f"Mend the rows that `{command('show rows', month=month)}` counts as not scored, and {again}."
        if has_gaps or not review.rows.read:
            to_do = f"Mend the feed and {again}, or cover a known outage with an exclusion."
        lines = gap_lines(review.data_gaps) if scored else {}
        yield Finding(
            month=month,
            kind="data_quality",
            severity="warning" if scored else "critical",
            summary=what if scored else f"Nothing was scored for {month}",
            details=[to_do, *(one_line(problem, 1000) for problem in review.own_data_problems)],
            figures=gap_figures(review.data_gaps),
            **review.owners.about(None, lines),
        )
    rewritten = {one.agent: one for one in review.alerts if one.agent and _was_rewritten(review, one)}
    for name, alert in rewritten.items():
        yield Finding(
            month=month,
            kind="data_quality",
            agent=name,
            part="rewritten",
            severity="warning",
            summary=f"{short_name(name)}'s bands for {month} were rewritten after they had failed",
            details=[
                "Restore the bands that were issued; if the first load was wrong, run "
                f"`{command('alerts resolve', name, kind='data_quality', month=month)}`.",
                f"The alert was: {alert.summary}.",
            ],
            series=alert.series,
            owner=alert.owner,
            runbook=alert.runbook,
        )


def _was_rewritten(review: MonthReview, alert: Alert) -> bool:
    """It is an alert of this month that no longer holds, though it is the bands that changed."""
    if (
        alert.month != review.month
        or alert.state not in ("open", "resolved", "retracted")
        or alert.is_group_part
    ):
        return False
    agent = review.agent(alert.agent)
    still_holds = agent.failing_scopes or (alert.kind != "overconfident" and agent.judgement.is_doubtful)
    return alert.checksum not in (None, agent.checksum) and not still_holds and review.rows.read > 0


def explains_a_retraction(review: MonthReview, finding: Finding) -> bool:
    """An open alert is taken back in any month, so the reason to doubt that is told in any month too."""
    own = (alert for alert in review.alerts if alert.agent == finding.agent and alert.state == "open")
    return any(_was_rewritten(review, alert) for alert in own)


def gap_figures(gaps: Iterable[Gap]) -> list[dict[str, Any]]:
    by_kind = defaultdict(list)
    for gap in gaps:
        by_kind[gap.kind].append(gap)
    figures = []
    for kind, same in by_kind.items():
        periods = {gap.series: gap.periods or 0 for gap in same}
        series = _sample(periods)
        figures.append(
            {
                "forecast": "bands",
                "gap": kind,
                "since": min(gap.since for gap in same).isoformat(),
                "agents": _sample({gap.agent for gap in same}),
                "series": series,
                "periods": sum(periods[name] for name in series),
            }
        )
    return figures


def _sample(names: Iterable[str]) -> list[str]:
    """A few from all over the alphabet, so that one team's recovery does not pass for everyone's."""
    ordered = sorted(names)
    size = min(len(ordered), MOST_SERIES)
    return [ordered[number * len(ordered) // size] for number in range(size)]


def gap_lines(gaps: Iterable[Gap]) -> dict[str, str]:
    return {gap.series: f"{gap.what} for {short_name(gap.series)}." for gap in gaps}
