"""A month whose verdicts cannot be trusted to speak for it."""

from collections.abc import Iterator

from pipelines.common.finding import Finding
from pipelines.common.wording import one_line, short_name
from pipelines.review.findings.figures import gap_figures, gap_lines
from pipelines.review.month import MonthReview

# The part of a finding that stands in for a page that is taken back.
REWRITTEN = "rewritten"


def poor_data(review: MonthReview) -> Iterator[Finding]:
    month, scored = review.month, review.rows.scored
    if review.own_data_problems:
        has_gaps = any(gap.kind != "unscored" for gap in review.data_gaps)
        what = (
            f"{month} has gaps in its data" if has_gaps else f"Too many rows of {month} could not be scored"
        )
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
    for name, alert in review.rewritten.items():
        yield Finding(
            month=month,
            kind="data_quality",
            agent=name,
            part=REWRITTEN,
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
