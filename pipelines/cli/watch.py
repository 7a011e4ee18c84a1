"""`bandwatch watch`: the month so far."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from pipelines.cli.options import config_option, current_monitor, format_option
from pipelines.cli.terminal import say
from pipelines.cli.views import print_results

if TYPE_CHECKING:
    from pipelines.monitor import Monitor
    from pipelines.review.watch import WatchReview

_MOST_STORIES = 5


@click.command("watch", short_help="Look at the month so far, and warn of a broken forecast.")
@click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="The last day to look at. Default: yesterday. An earlier day sends nothing.",
)
@format_option
@config_option
def command(as_of: datetime | None, output_format: str) -> None:
    """Look at the month so far, and send early warnings.

    The result is provisional. No scorecard, trend or revision is written.
    """
    from pipelines.upkeep.watching import watch

    print_watch(watch(current_monitor(), as_of.date() if as_of else None), output_format)


def show_watch(monitor: "Monitor", month: str | None, agent: str | None, output_format: str) -> None:
    from pipelines.review.watch import stored_watch
    from scoring.schema.tables import conform

    if review := stored_watch(monitor.store, month, agent):
        print_watch(review, output_format)
    else:
        print_results("watch", conform("watch"), output_format)
        say(f"{month or 'The month so far'} has not been watched. `bandwatch watch` looks at it.")


def print_watch(review: "WatchReview", output_format: str) -> None:
    rows = review.tables["watch"]
    print_results("watch", rows[rows["lead"].isna() & rows["label"].isna()], output_format)
    say(f"{review.headline} {review.caveat}")
    for level in review.warnings[:_MOST_STORIES]:
        say(f"{level.who}: {' '.join(review.story(level))}")
    for problem in review.problems[:_MOST_STORIES]:
        say(f"{problem.summary}.")
