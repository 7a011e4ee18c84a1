"""Files and options that do not fit together, each with the message that says how to mend it."""

from collections.abc import Sequence

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.table import Header, Table, no_such_column, quoted
from pipelines.inputs.files.layouts.recognition import COLUMN_TYPES, mapped_columns, recognise_layout
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.rows.selection import WhereFilter


def refuse_unknown_names(options: ReadingOptions) -> None:
    for name, _ in options.maps:
        if name not in COLUMN_TYPES:
            raise UsageError(f"--map: {name!r} is not one of {', '.join(COLUMN_TYPES)}.")


def explain_unknown_columns(table: Table, options: ReadingOptions) -> BandwatchError:
    names, lacks_only_a_period = table.header.named, recognise_layout(table.header, options) is not None
    for name, wanted in options.maps:
        if not mapped_columns(table.header, name, wanted) and (name == "period" or not lacks_only_a_period):
            return BandwatchError(no_such_column(f"{table.label}: --map {name}", wanted, names))
    if lacks_only_a_period:
        return UsageError(
            f"{table.label} has the columns {quoted(names)}, but lacks\n  period: give --map period=COLUMN"
        )
    return BandwatchError(
        f"{table.label} is in no known layout. Its columns are {quoted(names) or 'none'}.\n"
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


def refuse_unmet_options(headers: Sequence[Header], options: ReadingOptions, where: WhereFilter) -> None:
    """An option that met no column or no row is a mistake."""
    names = list(dict.fromkeys(name for header in headers for name in header.named))
    for name, wanted in options.maps:
        if not any(mapped_columns(header, name, wanted) for header in headers):
            raise UsageError(no_such_column(f"--map {name}", wanted, names))
    for column in options.ignore:
        if not any(header.has(column) for header in headers):
            raise UsageError(no_such_column("--ignore", column, names))
    where.check_all_matched(names)
