"""`bandwatch score`: from files to results, with no database and no Dagster."""

from pathlib import Path
from typing import Any

import click

from pipelines.cli.options import (
    config_option,
    current_settings,
    format_option,
    scoring_options,
    setting_option,
)
from pipelines.cli.reading import read_given_files, reading_options
from pipelines.cli.terminal import say
from pipelines.cli.views import MAIN_COLUMNS, print_month_results, print_results, say_what_was_not_scored
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import parse_month

_STORED_ONLY = ("alerts", "revisions")


@click.command("score")
@reading_options
@click.option(
    "--show",
    "what",
    type=click.Choice([name for name in MAIN_COLUMNS if name not in _STORED_ONLY]),
    help="The table to print. Default: scorecards, or probabilities if there are no bands.",
)
@click.option("--month", metavar="YYYY-MM", help="Show and report only this month.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the HTML report of --month, or of the last month with something scored.",
)
@format_option
@setting_option("timezone", "--timezone", metavar="ZONE", help="Where months begin, such as Europe/Brussels.")
@scoring_options
@config_option
def command(
    what: str | None, month: str | None, report: Path | None, output_format: str, **reading: Any
) -> None:
    """Score files directly, all their months. Nothing is stored or sent."""
    from scoring.api import score_sources

    if month:
        parse_month(month)
    if report and report.resolve() in [Path(file).resolve() for file in reading["files"]]:
        raise UsageError(f"--report {report} would overwrite a file that is being scored.")
    settings = current_settings()
    tables = score_sources(
        read_given_files(settings.timezone, **reading), settings.timezone, settings.scoring
    )
    rows = tables["rows"]
    months = sorted(set(rows["month"]))
    if not months:
        raise BandwatchError(
            "The files hold no bands or probabilities to score. Name the forecasts' file too."
        )
    if month and month not in months:
        raise UsageError(
            f"The files have no forecasts for {month}. They run from {months[0]} to {months[-1]}."
        )
    if report:
        from pipelines.report.page import render_report
        from pipelines.review.reading import review_month

        reported = month or max(rows["month"][rows["reason"] == "scored"], default=months[-1])
        write_whole(
            report, render_report(review_month(reported, tables, settings.scoring, settings)).encode()
        )
        say(f"Wrote the report for {reported} to {report}.")

    shown = {name: frame[frame["month"] == month] if month else frame for name, frame in tables.items()}
    what = what or ("probabilities" if tables["scorecards"].empty and len(tables["probabilities"]) else None)
    if what:
        print_results(what, shown[what], output_format)
        say_what_was_not_scored([], shown["rows"])
    else:
        print_month_results([], shown, output_format)
