"""`bandwatch demo`: the whole pipeline on generated data, in a folder of its own."""

import os
import shlex
import shutil
import sysconfig
from pathlib import Path

import click

from pipelines.cli import launch
from pipelines.cli.dagster_runs import run_watch
from pipelines.cli.printing.months import View
from pipelines.cli.printing.stored import print_stored_watch
from pipelines.cli.printing.tables import print_results, print_table
from pipelines.cli.printing.terminal import say
from pipelines.common import clock
from pipelines.common.months import add_months, last_complete_month, month_range
from pipelines.demo.folder import fresh_folder
from pipelines.demo.story import LEAD_DAYS, demo_frames
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import report_path
from pipelines.settings.file import load_settings
from pipelines.store.outlook import read_outlook

# Two quarters, so that the report of one can compare it with the other.
_MONTHS = 6
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.option("--folder", type=_FOLDER, default="bandwatch-demo", show_default=True, help="Where it runs.")
def demo(folder: Path) -> None:
    """Run the whole pipeline on half a year of generated data.

    It ignores your own settings, so it touches no real warehouse or alert channel. The folder must be new,
    empty or an earlier demo's.
    """
    last = last_complete_month("UTC")
    months = month_range(add_months(last, 1 - _MONTHS), last)
    # These could lead to a real database, channel or Dagster.
    ignored = sorted(name for name in os.environ if name.startswith("BANDWATCH_") or name == "DAGSTER_HOME")
    hidden = {name: os.environ.pop(name) for name in ignored}
    click.get_current_context().call_on_close(lambda: os.environ.update(hidden))
    with fresh_folder(folder.absolute(), months[0]) as settings_file:
        monitor = Monitor(load_settings(settings_file))
        say(f"Generating demand and forecasts for {months[0]} to {last} in {folder.absolute()}")
        load_frames(monitor.settings, demo_frames(months, clock.now().date()))
        launch.run_months(monitor, months, None)
        run_watch(monitor)
        _print_story(monitor, last)
    unset = ["env", *(part for name in ignored for part in ("-u", name))] if ignored else []
    # The whole path, since `make demo` does not put its environment on the PATH.
    program = shutil.which("bandwatch", path=sysconfig.get_path("scripts")) or "bandwatch"
    click.echo("Open the UI on these results with:")
    click.echo("  " + shlex.join([*unset, program, "ui", "--config", str(settings_file)]))


def _print_story(monitor: Monitor, last: str) -> None:
    results = {name: monitor.store.read(name, [last]) for name in ("scorecards", "probabilities")}
    ahead = monitor.store.read("scorecards", [last], scope=None).query("lead.notna() and periods > 0")
    results[f"scorecards {LEAD_DAYS} days ahead, by team,"] = ahead.dropna(subset="group")
    for name, frame in {**results, "alerts": monitor.ledger.alerts([last])}.items():
        click.echo(f"\n{name.capitalize()} for {last}")
        print_results(name.split()[0], frame, "table")
    click.echo("\nThe month so far")
    print_stored_watch(monitor, [], View())
    click.echo("\nHow much to hold")
    shown = ["series", "agent", "needed", "limit", "breach_pct", "breach_date", "to_add"]
    print_table(read_outlook(monitor.store, first_agent=True), "table", shown)
    click.echo(f"\nThe report: {report_path(monitor.settings, last)}")
