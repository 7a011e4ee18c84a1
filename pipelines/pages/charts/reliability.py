"""The reliability diagram of an agent that states probabilities."""

from pipelines.common.wording import count
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview

_PLOT_HEIGHT = 220
_LEAST_RADIUS, _MOST_RADIUS = 2.5, 9


def reliability_diagram(agent: AgentReview) -> Chart | None:
    if not agent.probabilities or not agent.reliability:
        return None
    across, down = Axis(0, 100, 0, 100), Axis(0, 100, _PLOT_HEIGHT, 10)
    fullest = max(tenth.events for tenth in agent.reliability)
    dots = [
        (
            across.at(100 * tenth.mean_probability),
            down.at(100 * tenth.frequency),
            round(max(_LEAST_RADIUS, _MOST_RADIUS * (tenth.events / fullest) ** 0.5), 1),
            f"said {tenth.mean_probability:.0%}, {tenth.frequency:.0%} of {tenth.events:,} happened",
        )
        for tenth in agent.reliability
    ]
    body = draw(
        "reliability",
        dots=dots,
        ticks=down.labels("%"),
        labels=across.labels("%"),
        top=down.end,
        bottom=_PLOT_HEIGHT,
        style=agent.probabilities.status.style,
    )
    note = (
        "Across: the probability it gave. Up: how often those events happened. "
        "Honest probabilities lie on the diagonal; a larger dot holds more events."
    )
    events = count(agent.probabilities.events, "event")
    return Chart("Reliability diagram", events, note, body, _PLOT_HEIGHT + 24, left=44, right=16)
