"""The agent-by-month grid of statuses."""

from pipelines.common.wording import month_name, short_month, shorten_apart
from pipelines.pages.charts.drawing import Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import VERDICTS, Status
from pipelines.review.month import MonthReview
from scoring.schema.scope import MAIN

_ROW_HEIGHT, _LETTER_PIXELS = 24, 6.6
_MOST_AGENTS = 30


def verdict_grid(review: MonthReview) -> Chart | None:
    # Those with history only come last.
    if not (agents := list(({agent.name: agent for agent in review.agents} | review.everyone).values())):
        return None
    months, scored = review.months, {review.month}.union(*(agent.results for agent in agents))
    # Names get the room that the months leave on a phone.
    letters = min(30 - len(months), 4 + max(len(agent.name) for agent in agents) * 5 // 4)
    left, width = round(letters * _LETTER_PIXELS) + 6, min(100 / len(months), 25)
    shown, rows = agents[:_MOST_AGENTS], review.read("judged_agents", len(months))
    names = [agent.name for agent in shown]
    judged = {(row.agent, row.month): row.status for row in rows[rows["agent"].isin(names)].itertuples()}
    statuses = [[month in scored and _status(agent, month, judged) for month in months] for agent in shown]
    lines = zip(shorten_apart(names, letters), statuses, strict=True)
    body = draw("grid", lines=lines, months=list(map(short_month, months)), left=left, width=width)
    subject = f"to {month_name(review.month)}"
    subject += f", worst {_MOST_AGENTS} of {len(agents):,} agents" if len(agents) > _MOST_AGENTS else ""
    key = [f"{one.mark}\xa0{one.label}" for one in Status if any(one in row for row in statuses)]
    note = f"Each agent's status{' at its worst lead and team' * (review.scope == MAIN)}: {', '.join(key)}."
    note += "" if scored.issuperset(months) else " A blank month has no results."
    return Chart("Verdicts by month", subject, note, body, 22 + len(shown) * _ROW_HEIGHT, left=left, right=2)


def _status(agent: AgentReview, month: str, judged: dict[tuple[str, str], str]) -> Status | None:
    """Of months that were scored from files, not all are judged. The others go by their worst verdict."""
    if month == agent.month:
        return agent.status
    if month < min(agent.results, default=agent.month):
        return None
    worst = min((row.status for row in agent.results.get(month, ())), default=Status.STOPPED)
    return VERDICTS[judged.get((agent.name, month), worst.style)]
