"""The agent-by-month grid of verdicts."""

from pipelines.common.wording import month_name, short_month, shorten
from pipelines.pages.charts.drawing import Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.status import Status
from pipelines.review.month import MonthReview

_ROW_HEIGHT = 24
_LETTER_PIXELS = 6.6
_MOST_AGENTS = 30


def verdict_grid(review: MonthReview) -> Chart | None:
    # Those with history only come last.
    agents = list(({agent.name: agent for agent in review.agents} | review.everyone).values())
    if not agents:
        return None
    scored_months = {review.month}.union(*(agent.results for agent in agents))
    # Names get the room that the months leave on a phone.
    letters = min(30 - len(review.months), 4 + max(len(agent.name) for agent in agents) * 5 // 4)
    left = round(letters * _LETTER_PIXELS) + 6
    width = min(100 / len(review.months), 25)
    across = {month: round(index * width, 1) for index, month in enumerate(review.months)}
    lines = [
        (
            20 + index * _ROW_HEIGHT,
            shorten(agent.name, letters),
            [
                (across[month], status)
                for month in review.months
                if month in scored_months and (status := _verdict(agent, month))
            ],
        )
        for index, agent in enumerate(agents[:_MOST_AGENTS])
    ]
    used = {status for *_, cells in lines for _, status in cells}
    key = [f"{one.mark}\xa0{_label(one)}" for one in Status if one in used]
    subject = f"to {month_name(review.month)}"
    if len(agents) > _MOST_AGENTS:
        subject += f", worst {_MOST_AGENTS} of {len(agents):,} agents"
    body = draw(
        "grid",
        lines=lines,
        left=left,
        months=[(x, short_month(month)) for month, x in across.items()],
        width=round(width, 1),
    )
    note = f"Each agent's worst verdict: {', '.join(key)}."
    if any(one is not agent for agent in agents for one in agent.failing_scopes):
        note += " Promises broken at another lead or in one group do not show here."
    if not scored_months.issuperset(review.months):
        note += " A blank month has no results."
    return Chart("Verdicts by month", subject, note, body, 22 + len(lines) * _ROW_HEIGHT, left=left, right=2)


def _verdict(agent: AgentReview, month: str) -> Status | None:
    if month < min(agent.results, default=agent.month):
        return None
    return min((row.status for row in agent.results.get(month, ())), default=Status.STOPPED)


def _label(status: Status) -> str:
    return "no forecasts" if status is Status.STOPPED else status.label
