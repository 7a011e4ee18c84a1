"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.common.errors import UsageError
from pipelines.common.months import month_range, parse_month
from scoring.schema.periods import parse_duration

if TYPE_CHECKING:
    from pipelines.runs.monitor import Monitor
    from pipelines.settings.model import Settings

Command = Callable[..., Any]
_CONFIG, _OVERRIDES = "bandwatch.config", "bandwatch.overrides"


def combine(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _keep_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        ctx.meta[_CONFIG] = path


def setting_option(setting: str, *flags: str, **details: Any) -> Callable[[Command], Command]:
    """An option that overrides a setting, such as `scoring.min_lead`, in `current_settings`."""

    def keep(ctx: click.Context, _: click.Parameter, value: Any) -> None:
        if value is not None:
            *sections, key = setting.split(".")
            values = ctx.meta.setdefault(_OVERRIDES, {})
            for section in sections:
                values = values.setdefault(section, {})
            values[key] = value

    return click.option(*flags, callback=keep, expose_value=False, default=None, **details)


def config_path() -> Path | None:
    """The file named by `--config`."""
    return click.get_current_context().meta.get(_CONFIG)


def setting_overrides() -> dict[str, Any]:
    """The settings given as options."""
    return click.get_current_context().meta.get(_OVERRIDES, {})


def current_settings() -> "Settings":
    """The settings for this command, with its options applied."""
    from pipelines.settings.file import load_settings

    return load_settings(config_path(), setting_overrides())


def current_monitor() -> "Monitor":
    from pipelines.runs.monitor import Monitor

    return Monitor(current_settings())


def chosen_months(month: str | None, first: str | None, last: str | None) -> list[str] | None:
    """The months that `month_options` ask for, or None if they were not given."""
    if month and (first or last):
        raise UsageError("Give either --month, or --from and --to.")
    if month:
        return [parse_month(month)]
    if not first and not last:
        return None
    if not first or not last:
        raise UsageError("--from and --to go together.")
    if parse_month(first) > parse_month(last):
        raise UsageError(f"--from {first} is after --to {last}.")
    return month_range(first, last)


def month_arguments(months: Sequence[str]) -> str:
    """The options that choose these months, for a command that a message suggests."""
    return f"--month {months[0]}" if len(months) == 1 else f"--from {months[0]} --to {months[-1]}"


def _duration(text: str) -> str:
    parse_duration(text)
    return text


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    callback=_keep_config,
    expose_value=False,
    help="The settings file. Default: $BANDWATCH_CONFIG, or bandwatch.toml here.",
)
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    show_default=True,
    help="JSON and CSV have every column.",
)
timezone_option = setting_option(
    "timezone", "--timezone", metavar="ZONE", help="Where months begin, such as Europe/Brussels."
)
month_options = combine(
    click.option("--month", metavar="YYYY-MM", help="One month."),
    click.option("--from", "first", metavar="YYYY-MM", help="The first month of a range."),
    click.option("--to", "last", metavar="YYYY-MM", help="The last month of a range, included."),
)
scope_options = combine(
    click.option("--lead", metavar="DURATION", type=_duration, help="At this lead, such as 28d."),
    click.option("--by", metavar="LABEL", help="For each value of a label, such as team."),
)
pooled_option = click.option("--pooled", is_flag=True, help="One answer for all the months together.")
forecasts_option = setting_option(
    "scoring.forecasts",
    "--forecasts",
    type=click.Choice(["latest", "all"]),
    help="Score the latest issue for each period, or all of them.",
)
min_lead_option = setting_option(
    "scoring.min_lead", "--min-lead", metavar="DURATION", help="Least lead time, such as 6h or -12h."
)
# Which actual a band meets, if any.
pairing_options = combine(
    setting_option("scoring.allow_late", "--allow-late/--no-allow-late", help="Score late forecasts too."),
    setting_option(
        "scoring.aggregate",
        "--aggregate",
        type=click.Choice(["max", "sum", "mean", "instant"]),
        help="How the demand within a band's period becomes its actual.",
    ),
    setting_option(
        "scoring.period_length", "--period-length", metavar="LENGTH", help="A band's period: 1d, 1w or 1mo."
    ),
    setting_option(
        "scoring.period_label",
        "--period-label",
        type=click.Choice(["start", "end"]),
        help="Which end of its period a band is dated by.",
    ),
)
scoring_options = combine(
    setting_option(
        "scoring.tolerance_pct",
        "--tolerance-pct",
        type=float,
        help="Points of coverage allowed off the promise.",
    ),
    setting_option("scoring.baseline", "--baseline", metavar="AGENT", help="The agent whose skill is 1."),
    forecasts_option,
    min_lead_option,
    pairing_options,
)
