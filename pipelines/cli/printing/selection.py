"""The one way in which months are printed, whether they are stored or were scored from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import click
import pandas as pd

from pipelines.cli.printing import caveats
from pipelines.cli.printing.tables import print_results
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import POOLED, View
from pipelines.common.alert import Alert
from pipelines.settings.model import Settings
from pipelines.store.results import Results
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import select_rows
from scoring.schema.tables import Tables


@dataclass(frozen=True)
class Selection:
    """The rows that a view shows of some months. `scopes` are those that its lead and label mean."""

    results: Results
    settings: Settings
    months: Sequence[str]
    view: View
    scopes: Sequence[Scope] = (MAIN,)

    def read(self, name: str) -> pd.DataFrame:
        if self.view.pooled and name in POOLED:
            rows = self._pooled[name]
            return rows[rows["agent"] == self.view.agent] if self.view.agent else rows
        lead, label, _ = scope = self.scopes[0]
        rows = self.results.read(
            name, self.months, self.view.agent, self.view.revision, None if label else scope
        )
        if name == "gaps":
            zone = self.settings.timezone
            rows = rows.assign(**{edge: rows[edge].dt.tz_convert(zone) for edge in ("since", "until")})
        # A lead that is the main one keeps the columns that --lead promises.
        return rows if self.view.has_scope and scope == MAIN else select_rows(rows, lead, label)

    def read_every_scope(self, name: str) -> pd.DataFrame:
        return self.results.read(name, self.months, self.view.agent, self.view.revision, None)

    @cached_property
    def _pooled(self) -> Tables:
        # Files that are not pooled need no SQLAlchemy.
        from pipelines.store.pooling import pool

        answers = pool(self.results, self.months, self.scopes)
        for note in dict.fromkeys(note for answer in answers for note in answer.notes):
            say(note)
        scopes = [answer.scope._asdict() if self.view.has_scope else {} for answer in answers]
        return {
            name: pd.concat(
                [answer.tables[name].assign(**scope) for answer, scope in zip(answers, scopes, strict=True)],
                ignore_index=True,
            )
            for name in POOLED
        }


def print_selection(selection: Selection, gaps_command: str, alerts: Sequence[Alert] = ()) -> None:
    """Print the table that was asked for, and then say what it does not cover."""
    view = selection.view
    shown = {view.what: selection.read(view.what)} if view.what else _verdicts(selection)
    for place, (name, rows) in enumerate(shown.items()):
        if place:
            click.echo()
        print_results(name, rows, view.output_format)

    rows = selection.read("rows")
    if view.agent and selection.months and rows.empty:
        say(f"No agent named {view.agent!r} has forecasts in the months shown.")
    elif not view.agent:
        caveats.say_empty_months(selection.months, selection.read_every_scope("rows"))
    if view.what != "labels":
        caveats.say_unscored_rows(rows)
    if "scorecards" in shown and not view.pooled:
        caveats.say_ceilings(shown["scorecards"])
        if not view.has_scope:
            caveats.say_other_scopes(*map(selection.read_every_scope, ("scorecards", "rows", "longer_leads")))
    if view.what not in ("gaps", "labels") and selection.months and not view.revision:
        results, months, settings = selection.results, selection.months, selection.settings
        caveats.say_gaps(results, months, view.agent, settings, gaps_command)
        caveats.say_stopped_agents(results, months[-1], view.agent, settings, alerts)


def _verdicts(selection: Selection) -> Tables:
    """The kinds of verdict that there are. JSON and CSV have room for one."""
    view, scorecards = selection.view, selection.read("scorecards")
    if view.has_scope or view.pooled or (probabilities := selection.read("probabilities")).empty:
        return {"scorecards": scorecards}
    if scorecards.empty:
        return {"probabilities": probabilities}
    both = {"scorecards": scorecards, "probabilities": probabilities}
    return both if view.output_format == "table" else {"scorecards": scorecards}
