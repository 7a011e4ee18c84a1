"""Findings about what could not be checked: agents that have stopped, and data that cannot be trusted."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pipelines.common.alert import Alert, Finding
from pipelines.common.wording import command, one_line, short_name, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import Gap
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.tables import grouped
from pipelines.review.findings.recovery import MOST_SERIES, left_behind
from pipelines.review.month import MonthReview
from pipelines.review.text import explanations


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
    month, stops = review.month, []
    for name, agent in review.everyone.items():
        is_told = agent.stopped and all((name, *each) in told for each in agent.stopped.items())
        if not is_told and (explained := explanations.stop(agent)):
            figures, lines = _what_stopped(agent)
            fields = review.owners.about(name, lines)
            fields.update(figures=figures, summary=explained.summary(name), details=explained.lines)
            stops.append(Finding(month=month, kind="agent_stopped", lead=figures[0].get("lead"), **fields))
    return merge_stops(stops, review.owners, {alert.agent for alert in alerts if alert.state == "open"})


def _what_stopped(agent: AgentReview) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The figures, and a line for each series."""
    gaps, presence = [gap for gap in agent.gaps if gap.is_stop], agent.figures.presence
    figures: list[dict[str, Any]]
    if agent.stopped:
        figures = [{"forecast": name, "last_month": last} for name, last in sorted(agent.stopped.items())]
        if gaps and "bands" in agent.stopped:
            figures[0]["series"] = _sample(gap.series for gap in gaps)
        return figures, gap_lines(gaps)
    if gaps:
        # If it has nothing left, next month's silence is this same stop.
        are_gone = all(gap.kind == "no_bands" and not gap.until for gap in gaps)
        last = agent.month if are_gone and len(gaps) >= len(agent.slices_by("series")) else None
        return [each | {"last_month": last} for each in gap_figures(gaps)], gap_lines(gaps)
    figures = [{"forecast": "bands", "last_month": None, "lead": lead} for lead in agent.lost_leads]
    series = presence["series"][presence["agent"] == agent.name]
    return figures, {name: f"Only shorter leads are left for {short_name(name)}." for name in series}


def merge_stops(stops: list[Finding], owners: Owners, apart: Collection[str | None] = ()) -> list[Finding]:
    """Agents that stopped at the same time share one finding. Those `apart` have an alert of their own."""
    together = grouped((stop for stop in stops if stop.agent not in apart), _stopped_at)
    agents = {str(stop.agent) for same in together.values() if len(same) > 1 for stop in same}
    if not (shared := [stop for stop in stops if stop.agent in agents]):
        return stops
    fields = owners.about(None, {note["name"]: note["line"] for stop in shared for note in stop.series})
    for key in ("owner", "runbook"):
        fields[key] = getattr(shared[0], key) if len({getattr(stop, key) for stop in shared}) == 1 else None
    to_do = f"Check the job that loads the forecasts of {short_names(sorted(agents), 6)}. "
    to_do += "If they were retired, close this with `bandwatch alerts resolve` and its key."
    feed = Finding(
        month=shared[0].month,
        kind="agent_stopped",
        summary=f"A feed of forecasts has stopped: {len(agents):,} agents fell silent together",
        details=[to_do, *(f"{stop.summary}." for stop in shared[:3])],
        figures=[each | {"agent": stop.agent} for stop in shared for each in stop.figures],
        **fields,
    )
    return [feed, *(stop for stop in stops if stop.agent not in agents)]


def _stopped_at(stop: Finding) -> object:
    """A day, a month or a lead."""
    return min(each.get("since") or each.get("last_month") or each["lead"] for each in stop.figures)[:10]


def find_poor_data(review: MonthReview) -> Iterator[Finding]:
    """The verdicts do not speak for the month, or bands were rewritten after they had failed."""
    if review.own_data_problems:
        yield _poor_data(review)
    month = review.month
    for name, alert in {one.agent: one for one in review.alerts if _was_rewritten(review, one)}.items():
        close = command("alerts resolve", str(name), kind="data_quality", month=month)
        to_do = f"Restore the bands that were issued; if the first load was wrong, run `{close}`."
        yield Finding(
            month=month,
            kind="data_quality",
            part="rewritten",
            summary=f"{short_name(str(name))}'s bands for {month} were rewritten after they had failed",
            details=[to_do, f"The alert was: {alert.summary}."],
            **{key: getattr(alert, key) for key in ("agent", "series", "owner", "runbook")},
        )


def _poor_data(review: MonthReview) -> Finding:
    month, scored, gaps = review.month, review.rows.scored, review.data_gaps
    has_gaps, again = any(gap.kind != "unscored" for gap in gaps), f"run `{command('run', month=month)}`"
    what = f"Too many rows of {month} could not be scored"
    if review.rows.mismatched:
        what = f"Bands and actuals of {month} are for periods of different lengths"
    elif review.own_data_problems == review.lead_problems:
        what = f"A lead checked no forecast of {month}"
    elif has_gaps:
        what = f"{month} has gaps in its data"
    to_do = f"Mend the rows that `{command('show rows', month=month)}` counts as not scored, and {again}."
    if has_gaps or not review.rows.read:
        to_do = f"Mend the feed and {again}, or cover a known outage with an exclusion."
    return Finding(
        month=month,
        kind="data_quality",
        severity="warning" if scored else "critical",
        summary=what if scored else f"Nothing was scored for {month}",
        details=[to_do, *(one_line(problem, 1000) for problem in review.own_data_problems)],
        figures=gap_figures(gaps),
        **review.owners.about(None, gap_lines(gaps) if scored else {}),
    )


def _was_rewritten(review: MonthReview, alert: Alert) -> bool:
    """It is an alert of this month that no longer holds, though it is the bands that changed."""
    was_told = alert.state in ("open", "resolved", "retracted") and not alert.is_group_part
    if not (was_told and alert.agent and alert.month == review.month and review.rows.read):
        return False
    agent = review.agent(alert.agent)
    still_holds = agent.failing_scopes or (alert.kind != "overconfident" and agent.judgement.is_doubtful)
    return not still_holds and alert.checksum not in (None, review.figures.checksums.get(agent.name))


def explains_a_retraction(review: MonthReview, finding: Finding) -> bool:
    """An open alert is taken back in any month, so the reason to doubt that is told in any month too."""
    own = (alert for alert in review.alerts if alert.agent == finding.agent and alert.state == "open")
    return any(_was_rewritten(review, alert) for alert in own)


def gap_figures(gaps: Iterable[Gap]) -> list[dict[str, Any]]:
    figures = []
    for kind, same in grouped(gaps, lambda gap: gap.kind).items():
        periods = {gap.series: gap.periods or 0 for gap in same}
        series, since = _sample(periods), min(gap.since for gap in same).isoformat()
        rows = sum(periods[name] for name in series)
        which = {"forecast": "bands", "gap": kind, "agents": _sample(gap.agent for gap in same)}
        figures.append(which | {"since": since, "series": series, "periods": rows})
    return figures


def _sample(names: Iterable[str]) -> list[str]:
    """A few from all over the alphabet, so that one team's recovery does not pass for everyone's."""
    ordered = sorted(set(names))
    size = min(len(ordered), MOST_SERIES)
    return [ordered[number * len(ordered) // size] for number in range(size)]


def gap_lines(gaps: Iterable[Gap]) -> dict[str, str]:
    return {gap.series: f"{gap.what} for {short_name(gap.series)}." for gap in gaps}
