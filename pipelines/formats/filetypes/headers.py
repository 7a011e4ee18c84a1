"""Find the header among the first rows of a sheet or of separated text. It may take several rows."""

from collections.abc import Sequence

import pyarrow as pa

from pipelines.formats.filetypes.base import File
from pipelines.formats.table import TIME_INDEX, is_unnamed
from pipelines.formats.text import looks_like_times

Row = Sequence[str]
# How far down a header is looked for, below titles and export details.
HEADER_SEARCH_ROWS = 100
_MOST_LEVELS = 4


def filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_time(cell: str) -> bool:
    return any(map(str.isdigit, cell[:40])) and looks_like_times(pa.array([cell[:40]]))


def _is_header(file: File, names: Row, below: Sequence[Row]) -> bool:
    """Whether the names are those of a known layout. A column of times needs none."""
    first = dict(enumerate(next(filter(filled_cells, below), ())))
    named = [
        TIME_INDEX if is_unnamed(name) and _is_time(first.get(i, "")) else name
        for i, name in enumerate(names)
    ]
    return filled_cells(names) > 0 and bool(file.needed(named))


def _stacked(rows: Sequence[Row]) -> tuple[list[str], list[str], int] | None:
    """A header of several rows, as pandas writes it: the joined names, its last row, and its height.

    Every level names every column, so the first repeats its names or leaves a corner above the index.
    """
    top = [cell.strip() for cell in rows[0]]
    index = [i for i, name in enumerate(top) if not name]
    if len(index) == len(top) or (not index and len(set(top)) == len(top)):
        return None
    index = index if not top[0] or len(set(top) - {""}) == len(top) - len(index) else [0, *index]
    levels, height = [top], 1
    for row in ([cell.strip() for cell in row] for row in rows[1 : 1 + _MOST_LEVELS]):
        if any(row):
            labels = [cell for i, cell in enumerate(row) if i not in index]
            if len(row) != len(top) or any(map(str.isdigit, "".join(row[i] for i in index))):
                break
            if levels[1:] and not any(labels):  # the names of the index, in a row of their own
                names = [row[i] if i in index else name for i, name in enumerate(_joined(levels))]
                return names, row, height + 1
            if not all(labels) or any(map(_is_time, labels[:_MOST_LEVELS])):
                break
            levels.append(row)
        height += 1
    return (_joined(levels), levels[-1], height) if levels[1:] else None


def _joined(levels: list[list[str]]) -> list[str]:
    return [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]


def find_header(file: File, rows: Sequence[Row]) -> tuple[list[str], int] | None:
    """The first names of a known layout, and how many of the rows it takes to reach the data."""
    for start, row in enumerate(rows):
        if stacked := _stacked(rows[start:]):
            names, last, height = stacked
            end = start + height
            # Above a row that gives every column a name of its own, the others are mere headings.
            own = [name for name, cell in zip(last, next(iter(rows[end:]), ()), strict=False) if cell.strip()]
            for choice in [last, names] if all(own) and len(set(own)) == len(own) else [names]:
                if _is_header(file, choice, rows[end:]):
                    return choice, end
        if _is_header(file, row, rows[start + 1 :]):
            return list(row), start + 1
    return None
