"""Scores the files that `bandwatch score` is given. It is imported late, so its own imports may be slow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from pipelines.cli.options import current_monitor, current_settings
from pipelines.cli.printing.selection import Selection
from pipelines.cli.printing.terminal import fail_gate, say
from pipelines.cli.reading import read_given_files
from pipelines.cli.view import View
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import month_range
from pipelines.common.wording import listed
from pipelines.review.judgement import judge_in_memory
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from pipelines.store.in_memory import ResultsInMemory
from scoring.api import score_sources
from scoring.bands.gaps import gaps_of_months
from scoring.bands.severity import severity
from scoring.schema.labels import Labels
from scoring.schema.limits import TooManyError
from scoring.schema.rules import Rules
from scoring.schema.scope import choose_scopes
from scoring.schema.selection import scopes_in, select_rows
from scoring.schema.sources import DEMAND, LABELS
from scoring.schema.tables import Tables

# Only an overconfident verdict has a severity.
_FAILING = {"overconfident": ["warning", "critical"], "critical": ["critical"]}


def score_files(
    reading: dict[str, Any], warehouse_demand: bool, asked: list[str] | None, view: View, judge_all: bool
) -> tuple[Selection, Tables]:
    """Score and judge the files as a run would. Returns what was asked for, and all the tables."""
    settings = current_settings()
    rules, tables = _score_every_month(settings, view.lead, view.by, warehouse_demand, reading)
    months = _months_shown(tables, asked)
    tables["gaps"] = gaps_of_months(tables["presence"], months, settings.timezone, rules)
    # Without a gate, nothing is shown of the other months that needs a judgement.
    judged = sorted({*tables["gaps"]["month"], _report_month(tables, months), months[-1]})
    tables |= judge_in_memory(tables, months if judge_all else judged, rules, settings)
    results = ResultsInMemory(tables, rules, settings.series)
    scopes = choose_scopes(scopes_in(results.read("scopes")), view.lead, view.by)
    return Selection(results, settings, month_range(months[0], months[-1]), view, scopes), tables


def write_report(path: Path, shown: Selection, tables: Tables) -> None:
    from pipelines.pages.page import render_scored

    month, results = _report_month(tables, shown.months), shown.results
    # Scoring does not make this. `Results` does, as it is read.
    derived = {"corrections": results.read("corrections", [month], scope=None)}
    page = render_scored(month, tables | derived, results.rules()[month], shown.settings, shown.scopes)
    write_whole(path, page.encode())
    say(f"Wrote the report for {month} to {path}.")


def gate_verdicts(fail_on: str, shown: Selection, tables: Tables) -> None:
    """Fail on any of the verdicts shown. An agent that could not be judged does not pass either."""
    view, cards = shown.view, shown.read("scorecards")
    stated = tables["probabilities"].head(0) if view.has_scope else shown.read("probabilities")
    if view.pooled:
        # Pooled months belong to no one month, so none has judged them.
        cards = cards.drop(columns=["month", "lead", "label"], errors="ignore")
        monthly = tables | {"slices": select_rows(tables["slices"], view.lead, view.by)}
        cards = cards.assign(severity=severity(cards, monthly.__getitem__))
        judged = pd.concat([cards, stated.assign(severity=severity(stated))])
    else:
        judged = shown.read("judged_agents")
    failing = judged[judged["severity"].isin(_FAILING[fail_on])]
    if len(failing):
        fail_gate(f"{fail_on}: {listed(sorted(set(failing['agent'])))}")
    verdicts = pd.concat([cards, stated])
    unjudged = {*verdicts["agent"]} - {*verdicts.loc[verdicts["verdict"] != "insufficient_data", "agent"]}
    if unjudged or verdicts.empty:
        who = listed(sorted(unjudged)) or "any agent"
        raise BandwatchError(f"Nothing could be scored for {who}, so --fail-on has no verdict to go by.")


def _report_month(tables: Tables, months: Sequence[str]) -> str:
    """The last of the months in which something was scored."""
    scored = tables["rows"]["month"][tables["rows"]["reason"] == "scored"]
    return max({*scored} & {*months}, default=months[-1])


def _months_shown(tables: Tables, asked: list[str] | None) -> list[str]:
    """Those that were asked for and have forecasts."""
    months = sorted(set(tables["rows"]["month"]))
    if not months:
        raise BandwatchError(
            "The files hold no bands or probabilities to score. Name the forecasts' file too, or say which "
            "columns are a band with --map low=COLUMN --map high=COLUMN."
        )
    if asked and not set(asked) & set(months):
        span = asked[0] if len(asked) == 1 else f"{asked[0]} to {asked[-1]}"
        raise UsageError(
            f"The files have no forecasts for {span}. They run from {months[0]} to {months[-1]}."
        )
    return [month for month in months if not asked or month in asked]


def _score_every_month(
    settings: Settings, lead: str | None, by: str | None, warehouse_demand: bool, reading: dict[str, Any]
) -> tuple[Rules, Tables]:
    """The rules, with the lead and label that were asked for, and the tables of all the files' months."""
    asked = [by] if by else []
    frames = read_given_files(settings.timezone, labels=(*settings.scoring.group_by, *asked), **reading)
    if warehouse_demand:
        frames, labels = _with_warehouse_demand(frames, asked)
    else:
        labels = gather_labels(settings, frames.get(LABELS.name), asked)
    # The settings may group by a label that only the warehouse has.
    group_by = tuple(name for name in settings.scoring.group_by if name in labels.names)
    try:
        rules = settings.scoring.model_copy(update={"group_by": group_by}).including(lead, by)
        labels.check(rules.group_by)
    except ValueError as error:
        problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise UsageError(problem.removeprefix("Value error, ")) from None
    try:
        return rules, score_sources(
            frames, settings.timezone, rules, labels, settings.alerts.false_pages_per_year
        )
    except TooManyError as error:
        raise BandwatchError(str(error)) from None


def _with_warehouse_demand(frames: Tables, by: list[str]) -> tuple[Tables, Labels]:
    """The files' rows with the demand of their months. Labels are the last month's, if no file has any."""
    # Files alone need no SQLAlchemy.
    from pipelines.inputs.warehouse.loader import months_of

    monitor = current_monitor()
    months = months_of(frames, monitor.settings.timezone)
    if len(frames.get(DEMAND.name, ())):
        raise UsageError("The files have actuals of their own. Leave out those, or --warehouse-demand.")
    chunks = [chunk.cast(DEMAND.schema) for month in months for chunk in monitor.read_month(DEMAND, month)]
    # Where demand is aggregated, a month's reaches into the next.
    demand = pa.concat_tables([DEMAND.schema.empty_table(), *chunks]).to_pandas().drop_duplicates()
    if LABELS.name in frames or not months:
        return frames | {DEMAND.name: demand}, gather_labels(monitor.settings, frames.get(LABELS.name), by)
    return frames | {DEMAND.name: demand}, monitor.labels(months[-1])
