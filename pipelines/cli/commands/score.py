"""`bandwatch score`: from files to results, with no database and no Dagster."""

from pathlib import Path
from typing import Any

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.cli.reading import check_not_an_input, reading_options
from pipelines.cli.view import MAIN_COLUMNS, STORED_ONLY, View


@click.command("score")
@click.option(
    "--show",
    "what",
    type=click.Choice([name for name in MAIN_COLUMNS if name not in STORED_ONLY]),
    help="The table to print. Default: scorecards, or probabilities if there are no bands.",
)
@options.months
@click.option(
    "--report",
    type=options.FILE,
    help="Also write the HTML report of --month, or of the last month with something scored.",
)
@options.scope
@options.pooled
@click.option(
    "--fail-on",
    type=click.Choice(["overconfident", "critical"]),
    help="Exit with status 3 if any verdict shown is this bad.",
)
@click.option("--warehouse-demand", is_flag=True, help="Take demand and labels from the warehouse.")
@options.output_format
@options.timezone
@options.scoring
@reading_options
@options.config
def command(
    months: list[str] | None, report: Path | None, fail_on: str | None, warehouse_demand: bool, **given: Any
) -> None:
    """Score files directly, all their months. Nothing is stored or sent.

    --month, or --from and --to, choose the months that are shown.
    """
    from pipelines.cli.printing.selection import print_selection
    from pipelines.cli.scoring_files import gate_verdicts, score_files, write_report
    from pipelines.settings.patterns import describe_unmatched_patterns

    view = View(**{name: given.pop(name) for name in ("what", "lead", "by", "pooled", "output_format")})
    if report:
        check_not_an_input("--report", report, given["files"])
    shown, tables = score_files(given, warehouse_demand, months, view, judge_all=bool(fail_on or report))
    if report:
        write_report(report, shown, tables)
    print_selection(shown, "`--show gaps`")
    for sentence in describe_unmatched_patterns(shown.settings, tables.__getitem__):
        say(sentence)
    if view.pooled and len(tables["probabilities"]):
        say("Probabilities are not pooled. `--show probabilities` has each month's, without --pooled.")
    if fail_on:
        gate_verdicts(fail_on, shown, tables)
