"""Options that several commands share, and the settings that a command runs with."""

from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click
from click import Choice, option

from pipelines.cli.main import CONFIG_PATH
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import UsageError
from pipelines.common.months import month_range, parse_month
from pipelines.common.wording import listed
from pipelines.settings.file import load_settings
from pipelines.settings.model import Settings
from scoring.schema.periods import parse_duration

Decorator = Callable[[Callable], Callable]
FILE = click.Path(dir_okay=False, path_type=Path)
_OVERRIDES = "bandwatch.overrides"


def combine(*options: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


def choice(flag: str, choices: str, help: str) -> Decorator:
    return option(flag, type=Choice(choices.split()), help=help)


def day(flag: str, help: str, required: bool = False) -> Decorator:
    return option(flag, type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", required=required, help=help)


def out(help: str) -> Decorator:
    return option("--out", required=True, type=FILE, help=help)


def setting(section: str, flags: str, help: str, key: str = "", **details: Any) -> Decorator:
    """An option that overrides the setting of its name, or `key`, in `current_settings`."""

    def keep(ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
        if value is not None:
            ctx.meta.setdefault(_OVERRIDES, {})[f"{section}.{key or parameter.name}".lstrip(".")] = value

    return option(flags, callback=keep, expose_value=False, default=None, help=help, **details)


def config_path() -> Path | None:
    """The file named by `--config`."""
    return click.get_current_context().meta.get(CONFIG_PATH)


def current_settings() -> Settings:
    """The settings for this command, with its options applied."""
    overrides = click.get_current_context().meta.get(_OVERRIDES, {})
    settings = load_settings(config_path(), overrides)
    for name in overrides:
        key, rules = name.removeprefix("scoring."), settings.scoring
        if own := [entry.name for entry in (*rules.agents, *rules.series) if key in entry.choices]:
            say(f"--{key.replace('_', '-')} stands for [scoring], so it leaves out {listed(own)}.")
    return settings


def months(command: Callable) -> Callable:
    """`--month`, `--from` and `--to`. The command gets them as `months`: a list, or None if not given."""

    @option("--month", metavar="YYYY-MM", help="One month.")
    @option("--from", "first", metavar="YYYY-MM", help="The first month of a range.")
    @option("--to", "last", metavar="YYYY-MM", help="The last month of a range, included.")
    @wraps(command)
    def with_months(month: str | None, first: str | None, last: str | None, **others: Any) -> None:
        if bool(first) != bool(last) or (month and first):
            raise UsageError("Give either --month, or --from and --to, which go together.")
        first, last = first or month, last or month
        chosen = month_range(parse_month(first), parse_month(last)) if first and last else None
        if chosen == []:
            raise UsageError(f"--from {first} is after --to {last}.")
        command(months=chosen, **others)

    return with_months


def _duration(text: str) -> str:
    parse_duration(text)
    return text


_AGGREGATE = Choice(["max", "sum", "mean", "instant"])
_FORECASTS, _EDGE = Choice(["latest", "all"]), Choice(["start", "end"])
output_format = option(
    "--format",
    "output_format",
    type=Choice(["table", "json", "csv"]),
    default="table",
    show_default=True,
    help="JSON and CSV have every column.",
)
lead = option("--lead", metavar="DURATION", type=_duration, help="At this lead, such as 28d.")
scope = combine(lead, option("--by", metavar="LABEL", help="For each value of a label, such as team."))
pooled = option("--pooled", is_flag=True, help="One answer for all the months together.")
timezone = setting("", "--timezone", "Where months begin, such as Europe/Brussels.", metavar="ZONE")
forecasts = setting("scoring", "--forecasts", "Score each period's latest issue, or all.", type=_FORECASTS)
min_lead = setting("scoring", "--min-lead", "Least lead time, such as 6h or -12h.", metavar="DURATION")
# Which actual a band meets, if any.
pairing = combine(
    setting("scoring", "--allow-late/--no-allow-late", "Score late forecasts too."),
    setting("scoring", "--aggregate", "How the demand in a period becomes its actual.", type=_AGGREGATE),
    setting("scoring", "--period-length", "A band's period: 1d, 1w or 1mo.", metavar="LENGTH"),
    setting("scoring", "--period-label", "Which end of its period a band is dated by.", type=_EDGE),
)
scoring = combine(
    setting("scoring", "--tolerance-pct", "Points of coverage allowed off the promise.", type=float),
    setting("scoring", "--baseline", "The agent whose skill is 1.", metavar="AGENT"),
    forecasts,
    min_lead,
    pairing,
)
