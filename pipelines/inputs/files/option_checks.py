"""Files and options that do not fit together, each with the message that says how to mend it."""

import re
from collections.abc import Sequence

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.table import Header, Table, quoted
from pipelines.inputs.files.cells.text import read_names
from pipelines.inputs.files.layouts.recognition import Match, find_match, mapped_columns
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.rows.parsed_columns import Fields
from pipelines.inputs.files.rows.selection import RowPicker, no_such_column

# The first hubs put the horizon in the target's name.
_AHEAD = re.compile(r"^-?\d+ \w+ ahead ")


def unknown_columns(table: Table, options: ReadingOptions) -> BandwatchError:
    names, lacks_only_a_period = table.header.named, find_match(table.header, options) is not None
    for name, wanted in options.maps:
        if not mapped_columns(table.header, name, wanted) and (name == "period" or not lacks_only_a_period):
            return BandwatchError(str(no_such_column(f"{table.label}: --map {name}", wanted, names)))
    if lacks_only_a_period:
        return UsageError(
            f"{table.label} has the columns {quoted(names)}, but lacks\n  period: give --map period=COLUMN"
        )
    return BandwatchError(
        f"{table.label} is in no known layout. Its columns are {quoted(names) or 'none'}.\n"
        "Say which is which with --map NAME=COLUMN: period, low and high for bands; period and actual "
        "for demand; event, period and probability, or event and outcome."
    )


def ask_for_issue_time(fields: Fields) -> None:
    """For bands without one, from a tool that writes its fit to the past as it writes forecasts."""
    remedy = "Give the first period that the model had not seen as --issued-at TIME."
    # The model's components mark the whole output of `predict`, from which nobody picked the forecasts.
    if fields.table.header.has("trend"):
        raise UsageError(
            f"{fields.table.label} has no issue time, so its forecasts cannot be told from the rows that "
            f"were fitted to history. {remedy}"
        )
    fields.remarks.append(f"has no issue time, so no row is taken to be fitted to history. {remedy}")


def refuse_double_maps(table: Table, options: ReadingOptions) -> None:
    """One name may be mapped once for each file, since files spell it differently."""
    chosen: dict[str, list[str]] = {}
    for name, wanted in options.maps:
        columns = mapped_columns(table.header, name, wanted)
        if columns and chosen.setdefault(name, columns) != columns:
            both = quoted("+".join(each) for each in (chosen[name], columns))
            raise UsageError(f"--map {name} is given twice, and {table.label} has both {both}. Give it once.")


def refuse_unmet_options(headers: Sequence[Header], options: ReadingOptions, picker: RowPicker) -> None:
    """An option that met no column or no row is a mistake."""
    names = list(dict.fromkeys(name for header in headers for name in header.named))
    for name, wanted in options.maps:
        if not any(mapped_columns(header, name, wanted) for header in headers):
            raise no_such_column(f"--map {name}", wanted, names)
    for column in options.ignore:
        if not any(header.has(column) for header in headers):
            raise no_such_column("--ignore", column, names)
    picker.check_all_matched(names)


class Quantities:
    """What the tables say that they are about, by the column that says it. Two are never pooled."""

    def __init__(self) -> None:
        self.seen: dict[str, set[str]] = {}

    def note(self, table: Table, match: Match) -> bool:
        """Whether this table says."""
        quantity = match.layout.quantity or ""
        column = table.header.find(quantity)
        if not column or any(column in columns for columns in match.columns.values()):
            return bool(column)
        seen = self.seen.setdefault(quantity, set())
        seen.update(
            _AHEAD.sub("*", name) for name in read_names(table, column).unique().drop_null().to_pylist()
        )
        if len({name.removeprefix("*") for name in seen}) > 1:
            raise UsageError(
                f"The files hold more than one {column}: {quoted(sorted(seen))}. "
                f'Pick one with --where {column}="{min(seen)}".'
            )
        return True
