"""`bandwatch score`: from files to results, with no database and no Dagster."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.gate import gate_verdicts
from pipelines.cli.options import (
    chosen_months,
    config_option,
    current_settings,
    format_option,
    month_options,
    pooled_option,
    scope_options,
    scoring_options,
    timezone_option,
)
from pipelines.cli.printing.terminal import say
from pipelines.cli.printing.views import MAIN_COLUMNS
from pipelines.cli.reading import check_not_an_input, reading_options
from pipelines.cli.view import View
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import month_range

if TYPE_CHECKING:
    from pipelines.cli.printing.results import Selection
    from scoring.schema.tables import Tables

_STORED_ONLY = ("watch", "alerts", "revisions")
# Scoring does not make these. `Results` does, as they are read.
_DERIVED = ("corrections", "costs")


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
    from pipelines.cli.printing.results import Selection, print_selection
    from pipelines.cli.scoring_files import score_files
    from pipelines.review.judgement import judge_in_memory
    from pipelines.store.planning import Results
    from scoring.bands.gaps import gaps_of_months
    from scoring.schema.scope import choose_scopes
    from scoring.schema.scoped import scopes_in, select_rows

    view = View(what, lead=lead, by=by, pooled=pooled, output_format=output_format)
    asked = chosen_months(month, first, last)
    if report:
        check_not_an_input("--report", report, reading["files"])
    settings = current_settings()
    rules, tables = score_files(settings, lead, by, warehouse_demand, reading)
    months = _months_shown(tables, asked)
    tables["gaps"] = gaps_of_months(tables["presence"], months, settings.timezone, rules)
    scored = tables["rows"]["month"][tables["rows"]["reason"] == "scored"]
    reported = max({*scored} & {*months}, default=months[-1])
    # Of the other months, nothing is shown that needs a judgement.
    tables |= judge_in_memory(
        tables, sorted({*tables["gaps"]["month"], reported, months[-1]}), rules, settings
    )
    results = Results.of_tables(tables, rules, settings.series)
    scopes = choose_scopes(scopes_in(results.read("scopes")), lead, by)
    selection = Selection(results, settings, month_range(months[0], months[-1]), view, scopes)
    if report:
        _write_report(report, reported, selection, tables)
    print_selection(selection, "`--show gaps`")
    if pooled and len(tables["probabilities"]):
        say("Probabilities are not pooled. `--show probabilities` has each month's, without --pooled.")
    if fail_on:
        judged = [
            "scorecards",
            *([] if pooled else ["trends"]),
            *([] if view.has_scope else ["probabilities"]),
        ]
        verdicts = {name: selection.read(name) for name in judged}
        gate_verdicts(verdicts, fail_on, select_rows(tables["slices"], lead, by), tables["gaps"])


def _months_shown(tables: "Tables", asked: list[str] | None) -> list[str]:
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


def _write_report(path: Path, month: str, selection: "Selection", tables: "Tables") -> None:
    from pipelines.pages.page import render_scored

    results = selection.results
    derived = {name: results.read(name, [month], scope=None) for name in _DERIVED}
    page = render_scored(
        month, tables | derived, results.rules()[month], selection.settings, selection.scopes
    )
    write_whole(path, page.encode())
    say(f"Wrote the report for {month} to {path}.")
