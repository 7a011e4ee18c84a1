"""`bandwatch score`: from files to results, with no database and no Dagster."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.gaps import in_local_time, say_what_is_missing
from pipelines.cli.gate import gate_verdicts
from pipelines.cli.options import (
    chosen_months,
    config_option,
    current_monitor,
    current_settings,
    format_option,
    month_options,
    scoring_options,
    timezone_option,
)
from pipelines.cli.pooling import check_poolable, pooled_option, pooled_tables
from pipelines.cli.reading import read_given_files, reading_options
from pipelines.cli.scopes import check_scopable, say_about_leads, scope_options
from pipelines.cli.terminal import say
from pipelines.cli.views import MAIN_COLUMNS, print_month_results, print_results, say_what_was_not_scored
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import add_months, month_range

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.settings.model import Settings
    from scoring.schema.labels import Labels
    from scoring.schema.rules import Rules
    from scoring.schema.tables import Tables

_STORED_ONLY = ("watch", "alerts", "revisions")


@click.command("score")
@click.option(
    "--show",
    "what",
    type=click.Choice([name for name in MAIN_COLUMNS if name not in _STORED_ONLY]),
    help="The table to print. Default: scorecards, or probabilities if there are no bands.",
)
@month_options
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the HTML report of --month, or of the last month with something scored.",
)
@scope_options
@pooled_option
@click.option(
    "--fail-on",
    type=click.Choice(["overconfident", "critical"]),
    help="Exit with status 3 if any verdict shown is this bad.",
)
@click.option("--warehouse-demand", is_flag=True, help="Take demand and labels from the warehouse.")
@format_option
@timezone_option
@scoring_options
@reading_options
@config_option
def command(
    what: str | None,
    month: str | None,
    first: str | None,
    last: str | None,
    report: Path | None,
    lead: str | None,
    by: str | None,
    pooled: bool,
    fail_on: str | None,
    warehouse_demand: bool,
    output_format: str,
    **reading: Any,
) -> None:
    """Score files directly, all their months. Nothing is stored or sent.

    --month, or --from and --to, choose the months that are shown.
    """
    from pipelines.results.planning import Results
    from scoring.schema.scope import choose_scopes
    from scoring.schema.tables import SCOPED, conform, scoped_view, scopes_in

    check_scopable(what, lead, by)
    check_poolable(what, pooled)
    asked = chosen_months(month, first, last)
    if report and report.resolve() in [Path(file).resolve() for file in reading["files"]]:
        raise UsageError(f"--report {report} would overwrite a file that is being scored.")
    settings = current_settings()
    rules, tables = _score(settings, lead, by, warehouse_demand, reading)
    rows = tables["rows"]
    months = sorted(set(rows["month"]))
    if not months:
        raise BandwatchError(
            "The files hold no bands or probabilities to score. Name the forecasts' file too, or say which "
            "columns are a band with --map low=COLUMN --map high=COLUMN."
        )
    chosen = [each for each in months if asked is None or each in asked]
    if not chosen:
        raise UsageError(
            f"The files have no forecasts for {month or f'{first} to {last}'}. "
            f"They run from {months[0]} to {months[-1]}."
        )
    tables["gaps"] = _gaps(tables["presence"], chosen, settings.timezone, rules)
    results = Results.of_tables(tables, rules, settings.series)
    scopes = choose_scopes(scopes_in(tables.get("scopes", conform("scopes"))), lead, by)
    if report:
        from pipelines.report.page import render_scored

        reported = max({*rows["month"][rows["reason"] == "scored"]} & {*chosen}, default=chosen[-1])
        names = [twin + name for name in ("corrections", "costs") for twin in ("", SCOPED)]
        learnt = {name: results.read(name, [reported]) for name in names}
        write_whole(report, render_scored(reported, tables | learnt, rules, settings, scopes).encode())
        say(f"Wrote the report for {reported} to {report}.")

    derived = [what, SCOPED + what] if what in ("costs", "corrections") else []
    shown = {name: results.read(name, chosen) for name in (*tables, *derived)}
    if pooled:
        monthly = {} if lead or by else {"probabilities": shown["probabilities"]}
        shown = pooled_tables(results, chosen, scopes, bool(lead or by)) | monthly
        if len(tables["probabilities"]):
            say("Probabilities are not pooled. `--show probabilities` has each month's, without --pooled.")
    elif lead or by:
        shown = {name: scoped_view(shown, name, lead, by) for name in shown if SCOPED + name in shown}
        say_about_leads(shown["scorecards"], lead)
    if pooled or lead or by:
        what = what or "scorecards"
    what = what or ("probabilities" if tables["scorecards"].empty and len(tables["probabilities"]) else None)
    spanned = month_range(chosen[0], chosen[-1]) if not (pooled or lead or by) else []
    if what:
        print_results(what, shown[what], output_format)
        say_what_was_not_scored(spanned, shown["rows"])
    else:
        print_month_results(spanned, shown, output_format)
    if what != "gaps":
        say_what_is_missing(results, chosen, settings, "`--show gaps`")
    if fail_on:
        gate_verdicts(shown, fail_on)


def _gaps(presence: "pd.DataFrame", months: list[str], timezone: str, rules: "Rules") -> "pd.DataFrame":
    """As a run of each month would find them."""
    from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps
    from scoring.schema.tables import stack

    gaps = [
        find_gaps(presence[presence["month"] > add_months(month, -PRESENCE_MONTHS)], month, timezone, rules)
        for month in months
    ]
    return in_local_time(stack("gaps", gaps), timezone)


def _score(
    settings: "Settings", lead: str | None, by: str | None, warehouse_demand: bool, reading: dict[str, Any]
) -> "tuple[Rules, Tables]":
    from pydantic import ValidationError

    from pipelines.settings.labels import gather_labels
    from scoring.api import score_sources
    from scoring.schema.limits import TooManyError
    from scoring.schema.sources import LABELS

    asked = [by] if by else []
    frames = read_given_files(settings.timezone, labels=(*settings.scoring.group_by, *asked), **reading)
    if warehouse_demand:
        frames, labels = _with_warehouse_demand(frames, asked)
    else:
        labels = gather_labels(settings, frames.get(LABELS.name), asked)
    # The settings may group by a label that only the warehouse has.
    group_by = [name for name in settings.scoring.group_by if name in labels.names]
    try:
        rules = settings.scoring.model_copy(update={"group_by": group_by}).including(lead, by)
        labels.check(rules.group_by)
    except ValueError as error:
        problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise UsageError(problem.removeprefix("Value error, ")) from None
    try:
        return rules, score_sources(frames, settings.timezone, rules, labels)
    except TooManyError as error:
        raise BandwatchError(str(error)) from None


def _with_warehouse_demand(frames: "Tables", by: list[str]) -> "tuple[Tables, Labels]":
    """The files' rows with the demand of their months. Labels are the last month's, if no file has any."""
    import pyarrow as pa

    from pipelines.settings.labels import gather_labels
    from pipelines.warehouse.loader import months_of
    from scoring.schema.sources import DEMAND, LABELS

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
