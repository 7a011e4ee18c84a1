"""The reliability diagram of an agent that states probabilities."""

from pipelines.common.wording import count
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview

_PLOT_HEIGHT = 220
_LEAST_RADIUS, _MOST_RADIUS = 2.5, 9
_NOTE = (
    "Across: the probability it gave. Up: how often those events happened. "
    "Honest probabilities lie on the diagonal; a larger dot holds more events."
)


def reliability_diagram(agent: AgentReview) -> Chart | None:
    if not ((result := agent.probabilities) and (tenths := agent.rows_in("reliability"))):
        return None
    across, up = Axis(0, 100, 0, 100), Axis(0, 100, _PLOT_HEIGHT, 10)
    fullest = max(one.events for one in tenths)
    dots = [(one, max(_LEAST_RADIUS, _MOST_RADIUS * (one.events / fullest) ** 0.5)) for one in tenths]
    body = draw("reliability", across=across, up=up, dots=dots, style=result.status.style)
    return Chart("Reliability diagram", count(result.events, "event"), _NOTE, body, _PLOT_HEIGHT + 24, 44, 16)
