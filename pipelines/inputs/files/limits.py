"""How much is read at once. The rows are held in memory, so more is refused before it is read."""

from pipelines.common.errors import BandwatchError

MEGABYTE = 10**6
MAX_FILE_BYTES = 1000 * MEGABYTE
MAX_ROWS = 20_000_000
# Of a cell that is used. Others may be of any size.
MAX_CELL_BYTES = 10_000
MAX_SHEET_CELLS = 20_000_000
_FREE_CELLS, _MAX_CELLS_PER_VALUE = 2_000_000, 50


def check_bytes(label: object, size: int, limit: int) -> None:
    if size > limit:
        raise BandwatchError(
            f"{label} is over the limit of {limit // MEGABYTE:,} MB for this kind of file. "
            "Split it, or save it as Parquet."
        )


def check_rows(label: object, count: int) -> None:
    if count > MAX_ROWS:
        raise BandwatchError(
            f"{label} goes over the limit of {MAX_ROWS:,} rows for one command. "
            "Load the data in parts, such as a month at a time."
        )


def check_cells(label: object, count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise BandwatchError(
            f"{label} is over the limit of {MAX_SHEET_CELLS:,} cells in a sheet. Save it as CSV."
        )


def check_grid(label: object, rows: int, columns: int, values: int, noun: str) -> None:
    """Refuse values so scattered that the table that holds them would be vast and all but empty."""
    if rows * columns > _FREE_CELLS + _MAX_CELLS_PER_VALUE * values:
        raise BandwatchError(
            f"{label} has {columns:,} different {noun}, and most rows have few. As a table it is over "
            f"the limit of {_MAX_CELLS_PER_VALUE} cells for each value. Give every row the same {noun}."
        )
