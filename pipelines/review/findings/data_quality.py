"""A month whose verdicts cannot be trusted to speak for it."""

from collections.abc import Iterator

from pipelines.common.finding import Finding
from pipelines.common.wording import one_line
from pipelines.review.month import MonthReview


def poor_data(review: MonthReview) -> Iterator[Finding]:
    month, scored = review.month, review.rows.scored
    if review.data_problems:
        yield Finding(
            month=month,
            kind="data_quality",
            severity="warning" if scored else "critical",
            summary=f"Too many rows of {month} could not be scored"
            if scored
            else f"Nothing was scored for {month}",
            details=[
                *(one_line(problem, 1000) for problem in review.data_problems),
                f"`bandwatch show rows --month {month}` has the counts by agent.",
            ],
        )
