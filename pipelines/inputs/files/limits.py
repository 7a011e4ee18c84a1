"""How much is read at once. The rows are held in memory, so more is refused before it is read."""

from pipelines.common.errors import BandwatchError

MEGABYTE = 10**6
MAX_FILE_BYTES = 1000 * MEGABYTE
MAX_ROWS = 20_000_000
# Of a cell that is used. Others may be of any size.
MAX_CELL_BYTES = 10_000
_FREE_CELLS, _MAX_CELLS_PER_VALUE = 2_000_000, 50


def check_limit(label: object, count: float, limit: int, unit: str, remedy: str) -> None:
    if count > limit:
        raise BandwatchError(f"{label} is over the limit of {limit:,} {unit}. {remedy}")


def check_bytes(label: object, size: int, limit: int) -> None:
    check_limit(label, size / MEGABYTE, limit // MEGABYTE, "MB for this kind of file", "Split it.")


def check_rows(label: object, count: int) -> None:
    check_limit(label, count, MAX_ROWS, "rows for one command", "Load a part at a time, such as a month.")


def check_grid(label: object, rows: int, columns: int, values: int, noun: str) -> None:
    """Refuse values so scattered that the table that holds them would be vast and all but empty."""
    label, limit = f"{label}, with {columns:,} different {noun},", _FREE_CELLS + _MAX_CELLS_PER_VALUE * values
    check_limit(label, rows * columns, limit, "cells", f"Give every row the same {noun}.")
