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
    first = dict(enumerate(next((row for row in below if filled_cells(row)), ())))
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
    if not any(top) or (all(top) and len(set(top)) == len(top)):
        return None
    index = [i for i, name in enumerate(top) if not name] or [0]
    levels, height = [top], 1
    for row in ([cell.strip() for cell in row] for row in rows[1 : 1 + _MOST_LEVELS]):
        if any(row):
            labels = [cell for i, cell in enumerate(row) if i not in index]
            if len(row) != len(top) or any(map(str.isdigit, "".join(row[i] for i in index))):
                break
            if levels[1:] and not any(labels):  # the names of the index, in a row of their own
                return _joined(levels, {i: row[i] for i in index}), row, height + 1
            if not all(labels) or any(map(_is_time, labels[:_MOST_LEVELS])):
                break
            levels.append(row)
        height += 1
    # Where every level fills the corner, it holds the levels' own names.
    corner = {i: "" for i in index if all(level[i] for level in levels)}
    return (_joined(levels, corner), levels[-1], height) if levels[1:] else None


def _joined(levels: list[list[str]], index_names: dict[int, str]) -> list[str]:
    columns = enumerate(zip(*levels, strict=True))
    return [index_names.get(i, " ".join(filter(None, cells))) for i, cells in columns]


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
