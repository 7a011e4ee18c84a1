"""The figures of the month so far, on the `watch` asset."""

from pipelines.common.wording import percent
from pipelines.orchestration.ui.metadata import Metadata, chart_metadata
from pipelines.orchestration.ui.tables import attributes, bounded_table
from pipelines.pages.charts.allowance import misses_against_allowance
from pipelines.review.month_so_far import WatchedLevel, WatchReview

_WHOLE = "bandwatch show watch"


def watch_metadata(review: WatchReview) -> Metadata:
    def figures(level: WatchedLevel) -> Metadata:
        return {
            "agent": level.who,
            "so far": review.marked_status(level),
            "promised": level.promise,
            "covered": percent(level.coverage_pct),
            "periods": level.periods,
            "warned on": level.warned_on,
        }

    metadata = {
        "summary": f"{review.headline} {review.caveat}",
        "as_of": review.as_of.isoformat(),
        "warned_agents": len(review.warnings),
        **bounded_table("missing_data", review.problems, attributes("summary"), _WHOLE),
        **bounded_table("month_so_far", review.by_agent, figures, _WHOLE),
    }
    for worst in review.by_agent[:1]:
        metadata |= chart_metadata("chart_misses", misses_against_allowance(review, worst), worst.who)
    return metadata
