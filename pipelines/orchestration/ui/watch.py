"""What the UI shows of the month so far. Its size is bounded."""

from typing import Any

import dagster as dg

from pipelines.common.wording import percent
from pipelines.orchestration.ui.tables import bounded_table
from pipelines.pages.charts.allowance import misses_against_allowance
from pipelines.review.watch import WatchedLevel, WatchReview

_MOST_CHARTED = 4
_WHOLE = "bandwatch show watch"


def watch_metadata(review: WatchReview) -> dict[str, Any]:
    def story(level: WatchedLevel) -> dict[str, Any]:
        return {"agent": level.who, "what happened": " ".join(review.story(level))}

    def figures(level: WatchedLevel) -> dict[str, Any]:
        return {
            "agent": level.who,
            "so far": review.marked_status(level),
            "promised": level.promise,
            "covered": percent(level.coverage_pct),
            "periods": level.periods,
            "warned on": level.warned_on,
        }

    charts = [
        chart.markdown(level.who)
        for level in review.by_agent[:_MOST_CHARTED]
        if (chart := misses_against_allowance(review, level))
    ]
    return {
        "summary": f"{review.headline} {review.caveat}",
        **bounded_table("early_warnings", review.warnings, story, _WHOLE, most=10),
        **bounded_table("missing_data", review.problems, lambda each: {"problem": each.summary}, _WHOLE),
        **({"chart_misses": dg.MetadataValue.md("\n\n".join(charts))} if charts else {}),
        **bounded_table("month_so_far", review.by_agent, figures, _WHOLE),
        "as_of": review.as_of.isoformat(),
        "warned_agents": len(review.warnings),
    }
