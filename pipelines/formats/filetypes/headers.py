"""Find the header among the first rows of a sheet or of separated text. It may take several rows."""

from collections.abc import Sequence
from itertools import takewhile

import pyarrow as pa

from pipelines.formats.filetypes.base import File
from pipelines.formats.table import TIME_INDEX
from pipelines.formats.text import looks_like_times

Row = Sequence[str]
# How far down a header is looked for, below titles and export details.
HEADER_SEARCH_ROWS = 100
_MOST_LEVELS = 4


def filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def is_header(file: File, names: Row) -> bool:
    """Whether the names are those of a known layout. A blank first one may be that of an index of times."""
    return len(names) > 1 and bool(file.needed([names[0].strip() or TIME_INDEX, *names[1:]]))


def _levels(rows: Sequence[Row]) -> list[Row]:
    """The rows of a header that starts at the first, as pandas writes columns that have several levels.

    Every level names every column, so the first repeats its names or leaves a corner above the index.
    """
    top = [cell.strip() for cell in rows[0]]
    filled = [i for i, name in enumerate(top) if name]
    if not filled or (filled[0] == 0 and len({top[i] for i in filled}) == len(filled)):
        return []

    def is_level(row: Row) -> bool:
        return (
            len(row) == len(top)
            and all(row[i].strip() for i in filled)
            and not any(map(str.isdigit, "".join(row[: max(filled[0], 1)])))
            and not any(looks_like_times(pa.array([cell])) for cell in row[:_MOST_LEVELS])
        )

    levels = [top, *takewhile(is_level, rows[1:_MOST_LEVELS])]
    # The names of the index, if it has any, stand in a row of their own.
    below = rows[len(levels) : len(levels) + 1]
    if levels[1:] and below and len(below[0]) == len(top) and filled_cells(below[0]):
        indent = max(filled[0], 1)
        if not filled_cells(below[0][indent:]) and not looks_like_times(
            pa.array(below[0][indent - 1 : indent])
        ):
            levels = [[""] * indent + list(level[indent:]) for level in levels] + [below[0]]
    return levels if levels[1:] else []


def find_header(file: File, rows: Sequence[Row]) -> tuple[list[str], int] | None:
    """The first names of a known layout, and how many of the rows it takes to reach the data."""
    for start, row in enumerate(rows):
        if levels := _levels(rows[start:]):
            last, end = [cell.strip() for cell in levels[-1]], start + len(levels)
            if _stands_alone(last, levels[0]) and is_header(file, last):
                return last, end
            names = [" ".join(filter(None, map(str.strip, cells))) for cells in zip(*levels, strict=True)]
            if is_header(file, names):
                return names, end
        if is_header(file, row):
            return list(row), start + 1
    return None


def _stands_alone(last: Row, top: Row) -> bool:
    """Whether the rows above are mere headings: this one names the index too, and no name repeats."""
    indent = next(i for i, name in enumerate(top) if name or i == len(top) - 1)
    names = list(filter(None, last))
    return any(last[: max(indent, 1)]) and len(set(names)) == len(names)
