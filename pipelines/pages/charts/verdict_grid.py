"""The agent-by-month grid of statuses."""

from pipelines.common.wording import month_name, short_month, shorten_apart
from pipelines.pages.charts.drawing import Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.status import VERDICTS, Status
from pipelines.review.month import MonthReview
from scoring.schema.scope import MAIN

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
    shown = agents[:_MOST_AGENTS]
    names = [agent.name for agent in shown]
    rows = review.read("judged_agents", len(review.months))
    judged = {(row.agent, row.month): row.status for row in rows[rows["agent"].isin(names)].itertuples()}
    lines = [
        (
            20 + index * _ROW_HEIGHT,
            label,
            [
                (across[month], status)
                for month in review.months
                if month in scored_months and (status := _status(agent, month, judged))
            ],
        )
        for index, (agent, label) in enumerate(zip(shown, shorten_apart(names, letters), strict=True))
    ]
    used = {status for *_, cells in lines for _, status in cells}
    key = [f"{one.mark}\xa0{one.label}" for one in Status if one in used]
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
    note = f"Each agent's status{' at its worst lead and team' * (review.scope == MAIN)}: {', '.join(key)}."
    if not scored_months.issuperset(review.months):
        note += " A blank month has no results."
    return Chart("Verdicts by month", subject, note, body, 22 + len(lines) * _ROW_HEIGHT, left=left, right=2)


def _status(agent: AgentReview, month: str, judged: dict[tuple[str, str], str]) -> Status | None:
    """Of months that were scored from files, not all are judged. The others go by their worst verdict."""
    if month == agent.month:
        return agent.status
    if month < min(agent.results, default=agent.month):
        return None
    worst = min((row.status for row in agent.results.get(month, ())), default=Status.STOPPED)
    return VERDICTS[judged.get((agent.name, month), worst.style)]
