"""Snowflake's `FORECAST`. The level is not in the file, and a single series has no name."""

import pyarrow.compute as pc

from pipelines.formats.layouts.base import Layout
from pipelines.formats.table import Table
from pipelines.formats.text import NO_TEXT, matching, read_names


def _with_plain_series(table: Table) -> Table:
    """SERIES is a VARIANT, which is exported as JSON: a name in quotes, or null."""
    column = table.header.find("series")
    if not column or not len(table):
        return table
    names = read_names(table, column)
    names = pc.if_else(matching(names, r"null|NULL|\\\\?N"), NO_TEXT, names)
    names = pc.replace_substring_regex(names, '^"(.+)"$', r"\1")
    return table.with_column(column, None if names.null_count == len(names) else names)


LAYOUT = Layout(
    "Snowflake",
    fits=lambda header: header.has("upper_bound"),
    aliases={"period": ("ts",), "low": ("lower_bound",), "high": ("upper_bound",), "point": ("forecast",)},
    prepare=_with_plain_series,
)
