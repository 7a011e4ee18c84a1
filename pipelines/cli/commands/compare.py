"""`bandwatch compare`: is one agent better than another, or could it be chance?"""

from typing import Any

import click

from pipelines.cli import options
from pipelines.cli.printing.formats import print_table
from pipelines.cli.printing.terminal import fail_gate, say
from pipelines.cli.reading import optional_reading_options, read_given_files, refuse_file_options
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.months import add_months, last_complete_month, month_range
from pipelines.common.wording import count, listed
from pipelines.runs.monitor import Monitor
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from scoring.api import monthly_rows
from scoring.planning.comparison import Comparison
from scoring.schema.labels import NO_LABELS
from scoring.schema.sources import BANDS, DEMAND, LABELS

_SHOWN = ["agent_a", "agent_b", "outcome", "ratio", "ratio_lower", "ratio_upper", "forecasts", "periods"]
# An agent can win by skipping what is hard, so the gate allows it few gaps.
_MOST_SKIPPED = 0.05


@click.command()
@click.argument("a")
@click.argument("b")
@options.months
@options.scope
@options.choice(
    "--fail-on", "worse undecided", "Exit with status 3 if B is worse. With undecided, unless B is better."
)
@options.output_format
@options.timezone
@options.forecasts
@options.pairing
@optional_reading_options
def compare(a: str, b: str, months: list[str] | None, by: str | None, **given: Any) -> None:
    """Is agent B better than agent A? Nothing is stored or sent.

    They meet only where both forecast the same series, period, aggregate and level at the same lead. The
    ratio is B's loss over A's, so under 1 favours B. It reads all the months of the files, or without files
    the warehouse's three months up to the latest scored one.
    """
    lead, fail_on, output_format = map(given.pop, ("lead", "fail_on", "output_format"))
    if a == b:
        raise UsageError("Name two different agents.")
    settings = options.current_settings()
    comparison = Comparison((a, b), settings.timezone, settings.scoring, lead, by)
    _add_months(comparison, settings, months, (by,) if by else (), given)
    if unknown := [name for name in (a, b) if name not in comparison.agents_seen]:
        others = f" There are {listed(sorted(comparison.agents_seen), 8)}." if comparison.agents_seen else ""
        raise UsageError(f"No agent named {unknown[0]!r} has bands in the months compared.{others}")
    result = comparison.result()
    shared, only_a, only_b = result[["forecasts", "only_a", "only_b"]].sum()
    of_a, of_b = (listed(sorted(comparison.quantities[name])) for name in (a, b))
    if of_a and of_b and not comparison.quantities[a] & comparison.quantities[b]:
        raise BandwatchError(f"{a} ({of_a}) and {b} ({of_b}) do not forecast the same thing.")
    if not shared:
        raise BandwatchError(
            f"{a} and {b} share no forecast, so they cannot be compared. They must have timely bands for the "
            "same series, period and level, issued equally far ahead, and there must be an actual. "
            f"{a} has {only_a:,} forecasts that could be scored, and {b} has {only_b:,}."
        )
    print_table(result, output_format, ["group"] * bool(by) + _SHOWN)
    for name, alone in ((a, only_a), (b, only_b)):
        if alone:
            say(f"Left out: {count(alone, 'forecast')} that only {name} made at that level and lead.")
    # In a group that only B forecasts, there is nothing for it to beat.
    contested = result[result["forecasts"] + result["only_a"] > 0]
    if fail_on and len(failing := contested[contested["outcome"].isin(["worse", fail_on])]):
        how = "worse" if (failing["outcome"] == "worse").all() else "not clearly better"
        fail_gate(f"{b} is {how} than {a}" + (f" for {listed(list(failing['group']))}" if by else ""))
    skipped = comparison.skipped_by_b()
    if fail_on == "undecided" and skipped > _MOST_SKIPPED * (skipped + shared):
        fail_gate(f"{b} skipped {skipped:,} of {a}'s {skipped + shared:,} forecasts, perhaps the hard ones")


def _add_months(
    comparison: Comparison, settings: Settings, months: list[str] | None, by: tuple[str, ...], reading: dict
) -> None:
    if reading["files"]:
        frames = read_given_files(settings.timezone, labels=by, **reading)
        labels = gather_labels(settings, frames.get(LABELS.name), by)
        for month, rows in monthly_rows(frames, settings.timezone, settings.scoring):
            if not months or month in months:
                comparison.add_month([rows[BANDS.name]], [rows[DEMAND.name]], labels)
        return
    refuse_file_options(reading)
    grouped = settings.scoring.model_copy(update={"group_by": by})
    monitor = Monitor(settings.model_copy(update={"scoring": grouped}))
    if not months:
        latest = max(monitor.store.months(), default=last_complete_month(settings.timezone))
        months = month_range(add_months(latest, -2), latest)
        say(f"Comparing {months[0]} to {latest}. --from and --to choose other months.")
    for month in months:
        labels = monitor.labels(month) if by else NO_LABELS
        comparison.add_month(monitor.read_month(BANDS, month), monitor.read_month(DEMAND, month), labels)
