"""`bandwatch score`: from files to results, with no database and no Dagster."""

from pathlib import Path
from typing import Any

import click
import pandas as pd
from click import option

from pipelines.cli import options
from pipelines.cli.printing.months import STORED_ONLY, Selection, View, print_months
from pipelines.cli.printing.tables import MAIN_COLUMNS
from pipelines.cli.printing.terminal import fail_gate, say
from pipelines.cli.reading import check_not_an_input, read_given_files, reading_options
from pipelines.common.errors import BandwatchError, UsageError, as_usage_error
from pipelines.common.files import write_whole
from pipelines.common.months import month_range
from pipelines.common.wording import listed
from pipelines.pages.page import render_scored
from pipelines.review.judgement import judge_in_memory
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from pipelines.settings.patterns import describe_unmatched_patterns
from pipelines.store.results import ResultsInMemory
from scoring.api import score_sources
from scoring.bands.gaps import gaps_of_months
from scoring.bands.severity import severity
from scoring.schema.labels import Labels
from scoring.schema.rules import Rules
from scoring.schema.scope import choose_scopes, scopes_in, select_rows
from scoring.schema.sources import DEMAND, LABELS, TooManyError
from scoring.schema.tables import Tables

_TABLES = click.Choice([name for name in MAIN_COLUMNS if name not in STORED_ONLY])
# Only an overconfident verdict has a severity.
_FAILING = {"overconfident": ["warning", "critical"], "critical": ["critical"]}


@click.command()
@option("--show", "what", type=_TABLES, help="The table to print. Default: the verdicts.")
@options.months
@option("--report", type=options.FILE, help="Also write the HTML report of the last month that was scored.")
@options.scope
@options.pooled
@options.choice("--fail-on", " ".join(_FAILING), "Exit with status 3 if any verdict shown is this bad.")
@option("--warehouse-demand", is_flag=True, help="Take demand and labels from the warehouse.")
@options.output_format
@options.timezone
@options.scoring
@reading_options
def score(months: list[str] | None, report: Path | None, fail_on: str | None, **given: Any) -> None:
    """Score files directly, all their months. Nothing is stored or sent.

    --month, or --from and --to, choose the months that are shown and reported.
    """
    view = View(**{name: given.pop(name) for name in ("what", "lead", "by", "pooled", "output_format")})
    if report:
        check_not_an_input("--report", report, given["files"])
    settings = options.current_settings()
    rules, tables = _score_every_month(settings, view, **given)
    months = _months_shown(tables, months)
    scored = tables["rows"].query("reason == 'scored'")["month"]
    reported = max({*scored} & {*months}, default=months[-1])
    tables["gaps"] = gaps_of_months(tables["presence"], months, settings.timezone, rules)
    # Without a gate or a report, nothing is shown of the other months that needs a judgement.
    judged = months if fail_on or report else sorted({*tables["gaps"]["month"], reported, months[-1]})
    tables |= judge_in_memory(tables, judged, rules, settings)
    results = ResultsInMemory(tables, rules, settings.series)
    scopes = choose_scopes(scopes_in(results.read("scopes")), view.lead, view.by)
    if report:
        # Scoring does not learn the corrections. `results` does, as they are read.
        learnt = {"corrections": results.read("corrections", [reported], scope=None)}
        write_whole(report, render_scored(reported, tables | learnt, rules, settings, scopes).encode())
        say(f"Wrote the report for {reported} to {report}.")
    shown = Selection(results, settings, month_range(months[0], months[-1]), view, scopes)
    print_months(shown, "`--show gaps`")
    say(*describe_unmatched_patterns(settings, tables.__getitem__))
    if view.pooled and len(tables["probabilities"]):
        say("Probabilities are not pooled. `--show probabilities` has each month's, without --pooled.")
    if fail_on:
        _gate_verdicts(fail_on, shown, tables)


def _score_every_month(
    settings: Settings, view: View, warehouse_demand: bool, **reading: Any
) -> tuple[Rules, Tables]:
    """The rules, with the lead and label that were asked for, and the tables of all the files' months."""
    zone, asked = settings.timezone, [view.by] if view.by else []
    frames = read_given_files(zone, labels=(*settings.scoring.group_by, *asked), **reading)
    labels = _add_warehouse_demand(frames, settings) if warehouse_demand else None
    if labels is None:
        labels = gather_labels(settings, frames.get(LABELS.name), asked)
    # The settings may group by a label that only the warehouse has.
    group_by = tuple(name for name in settings.scoring.group_by if name in labels.names)
    with as_usage_error():
        rules = settings.scoring.model_copy(update={"group_by": group_by}).including(view.lead, view.by)
        labels.check(rules.group_by)
    try:
        return rules, score_sources(frames, zone, rules, labels, settings.alerts.false_pages_per_year)
    except TooManyError as error:
        raise BandwatchError(str(error)) from None


def _add_warehouse_demand(frames: Tables, settings: Settings) -> Labels | None:
    """Add the demand of the files' months. Returns the last month's labels, if no file has any."""
    # Files alone need no SQLAlchemy.
    from pipelines.inputs.warehouse.loader import months_of
    from pipelines.runs.monitor import Monitor

    if len(frames.get(DEMAND.name, ())):
        raise UsageError("The files have actuals of their own. Leave out those, or --warehouse-demand.")
    monitor, months = Monitor(settings), months_of(frames, settings.timezone)
    demand = DEMAND.stack(chunk for month in months for chunk in monitor.read_month(DEMAND, month))
    # Where demand is aggregated, a month's reaches into the next.
    frames[DEMAND.name] = demand.to_pandas().drop_duplicates()
    return monitor.labels(months[-1]) if months and LABELS.name not in frames else None


def _months_shown(tables: Tables, asked: list[str] | None) -> list[str]:
    """Those that were asked for and have forecasts."""
    if not (months := sorted(set(tables["rows"]["month"]))):
        raise BandwatchError(
            "The files hold no bands or probabilities to score. Name the forecasts' file too, or say which "
            "columns are a band with --map low=COLUMN --map high=COLUMN."
        )
    if asked and not set(asked) & set(months):
        span = asked[0] if len(asked) == 1 else f"{asked[0]} to {asked[-1]}"
        raise UsageError(f"The files have no forecasts for {span}, only from {months[0]} to {months[-1]}.")
    return [month for month in months if not asked or month in asked]


def _gate_verdicts(fail_on: str, shown: Selection, tables: Tables) -> None:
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
    if failing := {*judged.loc[judged["severity"].isin(_FAILING[fail_on]), "agent"]}:
        fail_gate(f"{fail_on}: {listed(sorted(failing))}")
    verdicts = pd.concat([cards, stated])
    unjudged = {*verdicts["agent"]} - {*verdicts.loc[verdicts["verdict"] != "insufficient_data", "agent"]}
    if unjudged or verdicts.empty:
        who = listed(sorted(unjudged)) or "any agent"
        raise BandwatchError(f"Nothing could be scored for {who}, so --fail-on has no verdict to go by.")
