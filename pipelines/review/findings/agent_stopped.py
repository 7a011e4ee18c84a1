"""An agent that no longer forecasts: at all, on many of its series, or at a lead. Each stop is told once."""

from collections.abc import Iterator
from typing import Any

from pipelines.common.finding import Finding
from pipelines.common.wording import listed, short_name
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import earliest_gap, gap_sentences
from pipelines.review.findings.contents import gap_figures, gap_lines, sample
from pipelines.review.findings.kind import FindingKind
from pipelines.review.findings.recovery import ROWS_BACK
from pipelines.review.month import MonthReview

CHECK_ITS_JOB = "Check its job. If it was retired, close this with `bandwatch alerts resolve`."


def stopped_agents(review: MonthReview) -> Iterator[Finding]:
    # An empty month is one fault, not one for each agent.
    if not review.rows.read:
        return
    told = {
        (alert.agent, figures["forecast"], figures.get("last_month"))
        for alert in review.alerts
        if alert.kind == "agent_stopped" and alert.month < review.month and alert.was_opened
        for figures in alert.figures
    }
    for agent in review.everyone.values():
        is_news = any((agent.name, *stop) not in told for stop in agent.stopped.items())
        in_part = agent.lost_leads or any(gap.is_stop for gap in agent.gaps)
        if is_news or (in_part and not agent.stopped):
            yield _finding(review, agent)


def _finding(review: MonthReview, agent: AgentReview) -> Finding:
    month, gaps = review.month, [gap for gap in agent.gaps if gap.is_stop]
    figures: list[dict[str, Any]]
    lines = gap_lines(gaps)
    if agent.stopped:
        what = f"no {' or '.join(sorted(agent.stopped))} for {month}"
        details = [f"Its last were for {max(agent.stopped.values())}."]
        figures = [{"forecast": name, "last_month": last} for name, last in sorted(agent.stopped.items())]
        if lines and "bands" in agent.stopped:
            figures[0]["series"] = sample(lines)
    elif gaps:
        what, details = earliest_gap(gaps), gap_sentences(gaps)
        # If it has nothing left, next month's silence is this same stop.
        is_all = len(gaps) >= agent.series_count and all(
            gap.kind == "no_bands" and not gap.until for gap in gaps
        )
        figures = [each | {"last_month": month if is_all else None} for each in gap_figures(gaps)]
    else:
        some_left = any(one.worst_level for one in agent.other_scopes if one.scope.lead in agent.lost_leads)
        what = f"no bands {listed(agent.lost_leads)} ahead for {'most of ' * some_left}{month}"
        details = ["It still gives bands at shorter leads."]
        figures = [{"forecast": "bands", "last_month": None, "lead": lead} for lead in agent.lost_leads]
        series = review.presence["series"][review.presence["agent"] == agent.name]
        lines = {name: f"Only shorter leads are left for {short_name(name)}." for name in series}
    return Finding(
        month=month,
        kind="agent_stopped",
        agent=agent.name,
        severity="warning",
        summary=f"{short_name(agent.name)} stopped forecasting: {what}",
        details=[*details, CHECK_ITS_JOB],
        figures=figures,
        lead=figures[0].get("lead"),
        **review.owners.about(agent.name, lines),
    )


KIND = FindingKind(
    find=stopped_agents,
    closed_by=ROWS_BACK,
    team_advice="Ask the agent's owner why. Until it is back, these series are not checked.",
)
