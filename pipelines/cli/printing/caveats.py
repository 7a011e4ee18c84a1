"""What the verdicts do not cover. Without it, a month with little or nothing scored would look quiet."""

from collections.abc import Callable, Sequence

import pandas as pd

from pipelines.cli.printing.terminal import say
from pipelines.common.alert import Alert
from pipelines.common.wording import listed, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import gap_sentences, typed_gaps
from pipelines.review.figures.leads import longer_leads_sentence, unscored_leads, unscored_leads_sentences
from pipelines.review.figures.results import RowCount, typed
from pipelines.review.figures.rows import Rows, tallied
from pipelines.review.reading import review_month
from pipelines.review.text.explanations import Explanation, stop
from pipelines.settings.model import Settings
from pipelines.store.results import Results
from scoring.schema.selection import in_other_scopes, in_scope

_MOST_NOTES = 5


def say_empty_months(months: Sequence[str], rows: pd.DataFrame) -> None:
    if empty := sorted(set(months) - set(rows["month"])):
        say(f"No bands or probabilities were found for {', '.join(empty)}, so nothing was checked.")


def say_unscored_rows(rows: pd.DataFrame) -> None:
    counts = Rows(typed(RowCount, rows))
    if counts.lost:
        say(f"Not scored: {counts.lost:,} of {counts.due:,} rows ({tallied(counts.lost_by_reason)}).")
    if counts.set_aside_by_reason:
        say(f"Set aside, which is no fault: {tallied(counts.set_aside_by_reason)}.")
    say_notes(rows)


def say_notes(rows: pd.DataFrame) -> None:
    """Each cause once, from the month in which it concerns most rows, and with all who have that note."""
    noted = rows.dropna(subset="note").sort_values(["count", "month"], ascending=False)
    notes = noted.drop_duplicates(["agent", "cause"]).groupby("note", sort=False)
    for note, found in list(notes)[:_MOST_NOTES]:
        month = f" in {found['month'].iloc[0]}" if rows["month"].nunique() > 1 else ""
        say(f"{listed(sorted(set(found['agent'])))}{month}: {note}")


def say_ceilings(scorecards: pd.DataFrame) -> None:
    if scorecards["ceiling_periods"].any():
        say(
            "Some actuals sit at one ceiling and count as covered (ceiling_periods in the slices). If "
            "capacity capped them, give it in a `capacity` column beside `actual`."
        )


def say_other_scopes(scorecards: pd.DataFrame, rows: pd.DataFrame, longer_leads: pd.DataFrame) -> None:
    """So that a good main scorecard does not pass for the whole story. The tables have every scope."""
    cards = in_other_scopes(scorecards)
    failing = cards[cards["verdict"] == "overconfident"].fillna({"lead": "", "label": ""})
    for (lead, label), found in failing.groupby(["lead", "label"], sort=False):
        options = " ".join(f"--{flag} {value}" for flag, value in (("lead", lead), ("by", label)) if value)
        say(f"Overconfident with {options}: {listed(sorted(set(found['agent'])))}.")
    for line in unscored_leads_sentences(unscored_leads(rows)):
        say(line)
    if sentence := longer_leads_sentence(in_scope(longer_leads)):
        say(sentence)


def say_gaps(
    results: Results, months: Sequence[str], agent: str | None, settings: Settings, command: str
) -> None:
    """The gaps that are faults. `command` is how to list every gap."""
    gaps = results.read("judged_gaps", months, agent)
    # A series that went unscored is told with the rows that were not scored.
    faults = typed_gaps(gaps[~gaps["is_ordinary"] & (gaps["kind"] != "unscored")], settings.timezone)
    for sentence in gap_sentences(faults, with_agents=True):
        say(sentence)
    if faults:
        say(f"The verdicts do not speak for those periods. {command} lists every gap.")


def say_stopped_agents(
    results: Results, month: str, agent: str | None, settings: Settings, alerts: Sequence[Alert]
) -> None:
    names = ("scorecards", "probabilities", "judged_agents", "judged_gaps")
    tables = {name: results.read(name, [month], agent) for name in names}
    alerts = [alert for alert in alerts if agent in (None, alert.agent)]
    judged = tables["judged_agents"][["last_bands", "last_probabilities"]]
    if judged.count().any() or any(alert.kind == "agent_stopped" for alert in alerts):
        review = review_month(month, tables, settings.scoring, settings, alerts)
        say_explanations([agent for agent in review.agents if agent.stopped], stop)


def say_explanations(
    agents: Sequence[AgentReview], explain: Callable[[AgentReview], Explanation | None]
) -> None:
    """What happened to the first few, and what to do."""
    for agent in agents[:_MOST_NOTES]:
        if told := explain(agent):
            say(f"{told.summary(agent.name)}. {told.to_do or ''}".strip())
    if rest := agents[_MOST_NOTES:]:
        say(f"Also look at {short_names(agent.name for agent in rest)}.")
