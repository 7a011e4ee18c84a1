from datetime import date

from pipelines.orchestration.ui.metadata import watch_metadata
from pipelines.pages.charts.allowance import misses_against_allowance
from pipelines.review.month_so_far import WatchReview
from scoring.schema.tables import conform
from tests.scoring.bands.test_watch import scored, watched


def review_of(marks, as_of):
    return WatchReview(as_of, watched(scored(marks), as_of) | {"watch_problems": conform("watch_problems")})


def test_the_chart_adds_up_this_month_alone_and_marks_the_days_of_a_warning():
    review = review_of("^" + "." * 30 + "." * 16 + "^v^v^", date(2026, 4, 21))
    chart = misses_against_allowance(review, review.levels[0])
    assert "5 missed, 2 allowed" in chart.body and "provisional" in chart.subject
    assert chart.body.count("<use") == 2
    # The 21st ends 70% of the way through April.
    assert 'x="70.0%"' in chart.body

    metadata = watch_metadata(review)
    assert metadata["summary"].startswith("Early warning for cpu. Provisional: April 2026 up to 21 Apr")
    assert metadata["warned_agents"] == 1 and "data:image/svg" in metadata["chart_misses"].value


def test_a_month_with_nothing_scored_has_no_chart_and_does_not_read_as_fine():
    metadata = watch_metadata(review_of("." * 31 + "??", date(2026, 4, 2)))
    assert "nothing was checked" in metadata["summary"] and "chart_misses" not in metadata
