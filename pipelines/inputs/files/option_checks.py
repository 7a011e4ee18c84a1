"""Files and options that do not fit together, each with the message that says how to mend it."""

from collections.abc import Collection, Sequence

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.table import Header, Table, no_such_column, quoted
from pipelines.inputs.files.layouts.recognition import COLUMN_TYPES, mapped_columns
from pipelines.inputs.files.options import ReadingOptions

_WAYS_TO_SUPPLY = {
    "agent": "--agent NAME",
    "series": "--series NAME or --map series=COLUMN",
    "period": "--map period=COLUMN, or period=DATE+HOUR to join columns",
    "target_pct": "--target-pct PERCENT, the coverage that the bands promise",
    "low": "--map low=COLUMN, or --below-pct 0 for an upper bound",
    "event": "--map event=COLUMN, or event=A+B to join columns",
}


def refuse_unknown_names(options: ReadingOptions) -> None:
    for name, _ in options.maps:
        if name not in COLUMN_TYPES:
            raise UsageError(f"--map: {name!r} is not one of {', '.join(COLUMN_TYPES)}.")


def explain_missing_columns(
    table: Table, missing: Collection[str], options: ReadingOptions
) -> BandwatchError:
    """Say how to supply the `missing` canonical columns. With none named, the table is in no known layout."""
    columns = table.header.named
    for name, wanted in options.maps:
        if (name in missing or not missing) and not mapped_columns(table.header, name, wanted):
            return UsageError(no_such_column(f"{table.label}: --map {name}", wanted, columns))
    if asks := [f"\n  {name}: give {_WAYS_TO_SUPPLY.get(name, f'--map {name}=COLUMN')}" for name in missing]:
        return UsageError(f"{table.label} has the columns {quoted(columns)}, but lacks{''.join(asks)}")
    return BandwatchError(
        f"{table.label} is in no known layout. Its columns are {quoted(columns) or 'none'}.\n"
        "Say which is which with --map NAME=COLUMN: period, low and high for bands; period and actual "
        "for demand; event, period and probability, or event and outcome."
    )


def refuse_double_maps(table: Table, options: ReadingOptions) -> None:
    """One name may be mapped once for each file, since files spell it differently."""
    chosen: dict[str, list[str]] = {}
    for name, wanted in options.maps:
        columns = mapped_columns(table.header, name, wanted)
        if columns and chosen.setdefault(name, columns) != columns:
            both = quoted("+".join(each) for each in (chosen[name], columns))
            raise UsageError(f"--map {name} is given twice, and {table.label} has both {both}. Give it once.")


def refuse_unmet_options(headers: Sequence[Header], names: list[str], options: ReadingOptions) -> None:
    """An option that met no column is a mistake. `names` are those of all the headers."""
    for name, wanted in options.maps:
        if not any(mapped_columns(header, name, wanted) for header in headers):
            raise UsageError(no_such_column(f"--map {name}", wanted, names))
    for column in options.ignore:
        if not any(header.has(column) for header in headers):
            raise UsageError(no_such_column("--ignore", column, names))
