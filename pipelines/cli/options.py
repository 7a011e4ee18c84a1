"""Options that several commands share, and the settings that a command runs with."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.printing.terminal import say
from pipelines.common.errors import UsageError
from pipelines.common.months import month_range, parse_month
from pipelines.common.wording import listed
from scoring.schema.periods import parse_duration

if TYPE_CHECKING:
    from pipelines.runs.monitor import Monitor
    from pipelines.settings.model import Settings

Command = Callable[..., Any]
_CONFIG, _OVERRIDES, _UNCHECKED = "bandwatch.config", "bandwatch.overrides", "bandwatch.unchecked"
FILE = click.Path(dir_okay=False, path_type=Path)
DAY = click.DateTime(["%Y-%m-%d"])


def combine(*options: Callable[[Command], Command]) -> Callable[[Command], Any]:
    """Several options as one decorator."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def setting(name: str, flags: str, help: str, **details: Any) -> Callable[[Command], Command]:
    """An option that overrides a setting, such as `scoring.min_lead`, in `current_settings`."""

    def keep(ctx: click.Context, _: click.Parameter, value: Any) -> None:
        if value is not None:
            ctx.meta.setdefault(_OVERRIDES, {})[name] = value
            ctx.meta.setdefault(_UNCHECKED, []).append(name)

    return click.option(flags, callback=keep, expose_value=False, default=None, help=help, **details)


def out(help: str) -> Callable[[Command], Command]:
    """`--out`, the file that a command writes."""
    return click.option("--out", required=True, type=FILE, help=help)


def _keep_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        ctx.meta[_CONFIG] = path


def config_path() -> Path | None:
    """The file named by `--config`."""
    return click.get_current_context().meta.get(_CONFIG)


def current_settings() -> "Settings":
    """The settings for this command, with its options applied."""
    from pipelines.settings.file import load_settings

    meta = click.get_current_context().meta
    settings = load_settings(config_path(), meta.get(_OVERRIDES))
    for name in meta.pop(_UNCHECKED, ()):
        key, rules = name.removeprefix("scoring."), settings.scoring
        if own := [entry.name for entry in (*rules.agents, *rules.series) if key in entry.choices]:
            say(f"--{key.replace('_', '-')} stands for [scoring], so it leaves out {listed(own)}.")
    return settings


def current_monitor() -> "Monitor":
    from pipelines.runs.monitor import Monitor

    return Monitor(current_settings())


def months(command: Command) -> Command:
    """`--month`, `--from` and `--to`. The command gets them as `months`: a list, or None if not given."""

    @click.option("--month", metavar="YYYY-MM", help="One month.")
    @click.option("--from", "first", metavar="YYYY-MM", help="The first month of a range.")
    @click.option("--to", "last", metavar="YYYY-MM", help="The last month of a range, included.")
    @wraps(command)
    def with_months(month: str | None, first: str | None, last: str | None, **others: Any) -> None:
        if month and (first or last):
            raise UsageError("Give either --month, or --from and --to.")
        if bool(first) != bool(last):
            raise UsageError("--from and --to go together.")
        first, last = first or month, last or month
        chosen = month_range(parse_month(first), parse_month(last)) if first and last else None
        if chosen == []:
            raise UsageError(f"--from {first} is after --to {last}.")
        command(months=chosen, **others)

    return with_months


def _duration(text: str) -> str:
    parse_duration(text)
    return text


config = click.option(
    "--config",
    type=click.Path(path_type=Path),
    callback=_keep_config,
    expose_value=False,
    help="The settings file. Default: $BANDWATCH_CONFIG, or bandwatch.toml here.",
)
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    show_default=True,
    help="JSON and CSV have every column.",
)
timezone = setting("timezone", "--timezone", "Where months begin, such as Europe/Brussels.", metavar="ZONE")
lead = click.option("--lead", metavar="DURATION", type=_duration, help="At this lead, such as 28d.")
scope = combine(
    lead,
    click.option("--by", metavar="LABEL", help="For each value of a label, such as team."),
)
pooled = click.option("--pooled", is_flag=True, help="One answer for all the months together.")
forecasts = setting(
    "scoring.forecasts",
    "--forecasts",
    "Score the latest issue for each period, or all of them.",
    type=click.Choice(["latest", "all"]),
)
min_lead = setting(
    "scoring.min_lead", "--min-lead", "Least lead time, such as 6h or -12h.", metavar="DURATION"
)
# Which actual a band meets, if any.
pairing = combine(
    setting("scoring.allow_late", "--allow-late/--no-allow-late", "Score late forecasts too."),
    setting(
        "scoring.aggregate",
        "--aggregate",
        "How the demand within a band's period becomes its actual.",
        type=click.Choice(["max", "sum", "mean", "instant"]),
    ),
    setting("scoring.period_length", "--period-length", "A band's period: 1d, 1w or 1mo.", metavar="LENGTH"),
    setting(
        "scoring.period_label",
        "--period-label",
        "Which end of its period a band is dated by.",
        type=click.Choice(["start", "end"]),
    ),
)
scoring = combine(
    setting(
        "scoring.tolerance_pct", "--tolerance-pct", "Points of coverage allowed off the promise.", type=float
    ),
    setting("scoring.baseline", "--baseline", "The agent whose skill is 1.", metavar="AGENT"),
    forecasts,
    min_lead,
    pairing,
)
