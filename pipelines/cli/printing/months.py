"""Prints months, and what their verdicts do not cover. Without that, an unscored month would look quiet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import click
import pandas as pd

from pipelines.cli.printing.tables import print_results
from pipelines.cli.printing.terminal import say
from pipelines.common.alert import Alert
from pipelines.common.errors import UsageError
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
from scoring.schema.scope import MAIN, Scope, in_other_scopes, select_rows
from scoring.schema.tables import Tables

POOLED = ("scorecards", "leaderboard", "costs", "slices", "rows")
STORED_ONLY = ("watch", "alerts", "revisions")
MOST_NOTES = 5


@dataclass(frozen=True)
class View:
    """Without `what`, the verdicts: the scorecards and the probabilities. Refuses options that clash."""

    what: str | None = None
    agent: str | None = None
    revision: int | None = None
    lead: str | None = None
    by: str | None = None
    pooled: bool = False
    output_format: str = "table"

    @property
    def has_scope(self) -> bool:
        return bool(self.lead or self.by)

    def __post_init__(self) -> None:
        if self.agent and self.what in ("revisions", "labels"):
            raise UsageError(f"--agent does not apply to {self.what}.")
        if self.revision and (self.pooled or self.what in STORED_ONLY):
            raise UsageError(f"--revision does not apply to {'pooled months' if self.pooled else self.what}.")
        if self.has_scope and self.what in ("probabilities", "alerts", "revisions", "labels", "gaps"):
            raise UsageError(f"--lead and --by do not apply to {self.what}.")
        if self.pooled and self.what not in (None, *POOLED):
            raise UsageError(f"--pooled applies to {', '.join(POOLED)}; not to {self.what}.")


@dataclass(frozen=True)
class Selection:
    """The rows that a view shows of some months. `scopes` are those that its lead and label mean."""

    results: Results
    settings: Settings
    months: Sequence[str]
    view: View
    scopes: Sequence[Scope]

    def read(self, name: str) -> pd.DataFrame:
        if self.view.pooled and name in POOLED:
            rows = pd.concat([tables[name] for tables in self._pooled], ignore_index=True)
            return rows[rows["agent"] == self.view.agent] if self.view.agent else rows
        lead, label, _ = scope = self.scopes[0]
        rows = self.read_in(name, None if label else scope)
        if name == "gaps":
            zone = self.settings.timezone
            rows = rows.assign(**{edge: rows[edge].dt.tz_convert(zone) for edge in ("since", "until")})
        # A lead that is the main one keeps the columns that --lead promises.
        return rows if self.view.has_scope and scope == MAIN else select_rows(rows, lead, label)

    def read_in(self, name: str, scope: Scope | None = None) -> pd.DataFrame:
        """Each month's rows in that scope, or else in all."""
        return self.results.read(name, self.months, self.view.agent, self.view.revision, scope)

    @cached_property
    def _pooled(self) -> list[Tables]:
        # Files that are not pooled need no SQLAlchemy.
        from pipelines.store.pooling import pool

        answers = pool(self.results, self.months, self.scopes)
        say(*dict.fromkeys(note for answer in answers for note in answer.notes))
        if not self.view.has_scope:
            return [answer.tables for answer in answers]
        return [{name: one.tables[name].assign(**one.scope._asdict()) for name in POOLED} for one in answers]


def print_months(shown: Selection, gaps_command: str, alerts: Sequence[Alert] = ()) -> None:
    """`gaps_command` is how the user lists every gap."""
    view, name = shown.view, shown.view.what or "scorecards"
    tables = {name: shown.read(name)}
    if not (view.what or view.has_scope or view.pooled) and len(stated := shown.read("probabilities")):
        if tables[name].empty:
            tables = {"probabilities": stated}
        # JSON and CSV have room for one kind of verdict.
        elif view.output_format == "table":
            tables["probabilities"] = stated
    for place, (what, table) in enumerate(tables.items()):
        if place:
            click.echo()
        print_results(what, table, view.output_format)

    rows, every_row = shown.read("rows"), shown.read_in("rows")
    if view.agent and shown.months and rows.empty:
        say(f"No agent named {view.agent!r} has forecasts in the months shown.")
    elif not view.agent and (empty := sorted({*shown.months} - {*every_row["month"]})):
        say(f"No bands or probabilities were found for {', '.join(empty)}, so nothing was checked.")
    if name != "labels":
        _say_unscored_rows(rows)
    if "scorecards" in tables and not view.pooled:
        if tables["scorecards"]["ceiling_periods"].any():
            say(
                "Some actuals sit at one ceiling and count as covered (ceiling_periods in the slices). If "
                "capacity capped them, give it in a `capacity` column beside `actual`."
            )
        if not view.has_scope:
            _say_other_scopes(shown, every_row)
    if name not in ("gaps", "labels") and shown.months and not view.revision:
        _say_gaps(shown, gaps_command)
        _say_stopped_agents(shown, [alert for alert in alerts if view.agent in (None, alert.agent)])


def _say_unscored_rows(rows: pd.DataFrame) -> None:
    counts = Rows(typed(RowCount, rows))
    if counts.lost:
        say(f"Not scored: {counts.lost:,} of {counts.due:,} rows ({tallied(counts.lost_by_reason)}).")
    if counts.set_aside_by_reason:
        say(f"Set aside, which is no fault: {tallied(counts.set_aside_by_reason)}.")
    say_notes(rows)


def say_notes(rows: pd.DataFrame, name_the_month: bool = False) -> None:
    """Each cause once, from the month in which it concerns most rows, and with all who have that note."""
    noted = rows.dropna(subset="note").sort_values(["count", "month"], ascending=False)
    notes = noted.drop_duplicates(["agent", "cause"]).groupby("note", sort=False)
    for note, found in list(notes)[:MOST_NOTES]:
        month = f" in {found['month'].iloc[0]}" if name_the_month or rows["month"].nunique() > 1 else ""
        say(f"{listed(sorted(set(found['agent'])))}{month}: {note}")


def _say_other_scopes(shown: Selection, rows: pd.DataFrame) -> None:
    """So that a good main scorecard does not pass for the whole story."""
    cards = in_other_scopes(shown.read_in("scorecards"))
    failing = cards[cards["verdict"] == "overconfident"].fillna({"lead": "", "label": ""})
    for (lead, label), found in failing.groupby(["lead", "label"], sort=False):
        options = " ".join(f"--{flag} {value}" for flag, value in (("lead", lead), ("by", label)) if value)
        say(f"Overconfident with {options}: {listed(sorted(set(found['agent'])))}.")
    say(*unscored_leads_sentences(unscored_leads(rows)))
    say(longer_leads_sentence(shown.read_in("longer_leads", MAIN)))


def _say_gaps(shown: Selection, command: str) -> None:
    gaps = shown.read_in("judged_gaps", MAIN)
    # A series that went unscored is told with the rows that were not scored.
    is_fault = ~gaps["is_ordinary"] & (gaps["kind"] != "unscored")
    if faults := typed_gaps(gaps[is_fault], shown.settings.timezone):
        say(*gap_sentences(faults, with_agents=True))
        say(f"The verdicts do not speak for those periods. {command} lists every gap.")


def _say_stopped_agents(shown: Selection, alerts: Sequence[Alert]) -> None:
    month, names = shown.months[-1], ("scorecards", "probabilities", "judged_agents", "judged_gaps")
    tables = {name: shown.results.read(name, [month], shown.view.agent) for name in names}
    judged = tables["judged_agents"][["last_bands", "last_probabilities"]]
    if judged.count().any() or any(alert.kind == "agent_stopped" for alert in alerts):
        review = review_month(month, tables, shown.settings.scoring, shown.settings, alerts)
        say_explanations([agent for agent in review.agents if agent.stopped], stop)


def say_explanations(agents: list[AgentReview], explain: Callable[[AgentReview], Explanation | None]) -> None:
    """What happened to the first few, and what to do."""
    for agent in agents[:MOST_NOTES]:
        if told := explain(agent):
            say(f"{told.summary(agent.name)}. {told.to_do or ''}".strip())
    if rest := agents[MOST_NOTES:]:
        say(f"Also look at {short_names(agent.name for agent in rest)}.")
