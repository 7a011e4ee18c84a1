"""A month whose verdicts cannot be trusted to speak for it."""

from collections.abc import Iterator

from pipelines.common.alert import Alert
from pipelines.common.finding import Finding
from pipelines.common.wording import one_line, short_name
from pipelines.review.findings.contents import gap_figures, gap_lines
from pipelines.review.findings.kind import FindingKind
from pipelines.review.findings.recovery import ROWS_BACK
from pipelines.review.month import MonthReview


def poor_data(review: MonthReview) -> Iterator[Finding]:
    month, scored = review.month, review.rows.scored
    if review.own_data_problems:
        has_gaps = any(gap.kind != "unscored" for gap in review.data_gaps)
        what = (
            f"{month} has gaps in its data" if has_gaps else f"Too many rows of {month} could not be scored"
        )
        if review.own_data_problems == review.lead_problems:
            what = f"A lead checked no forecast of {month}"
        if review.rows.mismatched:
            what = f"Bands and actuals of {month} are for periods of different lengths"
        lines = gap_lines(review.data_gaps) if scored else {}
        yield Finding(
            month=month,
            kind="data_quality",
            severity="warning" if scored else "critical",
            summary=what if scored else f"Nothing was scored for {month}",
            details=[
                *(one_line(problem, 1000) for problem in review.own_data_problems),
                "Mend the feed and run the month again, or cover a known outage with an exclusion."
                if has_gaps
                else f"`bandwatch show rows --month {month}` has the counts by agent.",
            ],
            figures=gap_figures(review.data_gaps),
            **review.owners.about(None, lines),
        )
    rewritten = {
        alert.agent: alert for alert in review.alerts if alert.agent and _was_rewritten(review, alert)
    }
    for name, alert in rewritten.items():
        yield Finding(
            month=month,
            kind="data_quality",
            agent=name,
            part="rewritten",
            severity="warning",
            summary=f"{short_name(name)}'s bands for {month} were rewritten after they had failed",
            details=[
                f"The alert was: {alert.summary}.",
                "A forecast that changes after its period is no forecast. If the first load was wrong, "
                "close this with `bandwatch alerts resolve`. Otherwise restore the bands that were issued.",
            ],
            series=alert.series,
            owner=alert.owner,
            runbook=alert.runbook,
        )


def _was_rewritten(review: MonthReview, alert: Alert) -> bool:
    """It is an alert of this month that no longer holds, though it is the bands that changed."""
    if alert.month != review.month or alert.state not in ("open", "retracted") or alert.is_group_part:
        return False
    agent = review.agent(alert.agent)
    still_holds = agent.failing_scopes or (alert.kind != "overconfident" and agent.judgement.is_doubtful)
    return alert.checksum not in (None, agent.checksum) and not still_holds and review.rows.read > 0


def _explains_a_retraction(review: MonthReview, finding: Finding) -> bool:
    """An open alert is taken back in any month, so the reason to doubt that is told in any month too."""
    own = (alert for alert in review.alerts if alert.agent == finding.agent and alert.state == "open")
    return any(_was_rewritten(review, alert) for alert in own)


KIND = FindingKind(
    find=poor_data,
    closed_by=ROWS_BACK,
    notifies_in_any_month=_explains_a_retraction,
    team_advice="Until the data is mended, do not rely on the verdicts for these series.",
)
