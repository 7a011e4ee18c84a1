"""Find the header among the first rows of a sheet or of separated text. It may take several rows."""

from collections.abc import Sequence

import pyarrow as pa

from pipelines.inputs.files.cells.compound import side_names
from pipelines.inputs.files.cells.table import TIME_INDEX, is_unnamed
from pipelines.inputs.files.cells.text import looks_like_times
from pipelines.inputs.files.filetypes.file import File

Row = Sequence[str]
# How far down a header is looked for, below titles and export details.
HEADER_SEARCH_ROWS = 100
_MOST_LEVELS = 4


def filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_time(cell: str) -> bool:
    return any(map(str.isdigit, cell[:40])) and looks_like_times(pa.array([cell[:40]]))


def _is_header(file: File, names: Row, below: Sequence[Row]) -> bool:
    """Whether the names are those of a known layout. A column of times needs none, and intervals two."""
    first = dict(enumerate(next((row for row in below if filled_cells(row)), ())))
    named: list[str] = []
    for place, name in enumerate(names):
        cell = first.get(place, "")
        sides = side_names(name, pa.array([cell])) if cell.startswith(("[", "(")) else {}
        named += sides.values() or [TIME_INDEX if is_unnamed(name) and _is_time(cell) else name]
    return bool(file.columns_needed(named) or (named != names and file.columns_needed(names)))


def _levels(rows: Sequence[Row], index: list[int]) -> tuple[list[list[str]], list[str] | None, int]:
    """The first rows that name all columns but the `index`, any row that names only that, and the height."""
    levels, height = [[cell.strip() for cell in rows[0]]], 1
    for row in ([cell.strip() for cell in row] for row in rows[1 : 1 + _MOST_LEVELS]):
        if any(row):
            labels = [cell for i, cell in enumerate(row) if i not in index]
            if len(row) != len(levels[0]) or any(map(str.isdigit, "".join(row[i] for i in index))):
                break
            if not any(labels):
                return levels, row, height + 1
            if not all(labels) or any(map(_is_time, labels[:_MOST_LEVELS])):
                break
            levels.append(row)
        height += 1
    return levels, None, height


def _stacked(rows: Sequence[Row]) -> tuple[list[list[str]], int]:
    """The ways to read a header of several rows, as pandas writes it, the likeliest first. And its height.

    The first row repeats its names or leaves a corner above the index, unless a last row names the index.
    """
    top = [cell.strip() for cell in rows[0]]
    index = [i for i, name in enumerate(top) if not name] or [0]
    levels, index_names, height = _levels(rows, index) if any(top) else ([], None, 0)
    if len(levels) < 2 or (all(top) and len(set(top)) == len(top) and not index_names):
        return [], 0
    joined = [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
    if index_names:
        ways = [[index_names[i] if i in index else name for i, name in enumerate(w)] for w in (joined, top)]
        return ways, height
    # Where every level fills the corner, it holds the levels' own names.
    joined = ["" if i in index and top[i] and levels[1][i] else name for i, name in enumerate(joined)]
    # Above a row that gives every column a name of its own, the others are mere headings.
    own = [name for name, cell in zip(levels[-1], [*rows[height:], ()][0], strict=False) if cell.strip()]
    return [levels[-1], joined] if all(own) and len(set(own)) == len(own) else [joined], height


def find_header(file: File, rows: Sequence[Row]) -> tuple[list[str], int] | None:
    """The first names of a known layout, and how many of the rows it takes to reach the data."""
    for start, row in enumerate(rows):
        ways, height = _stacked(rows[start:])
        for names, end in [*((way, start + height) for way in ways), (list(row), start + 1)]:
            if _is_header(file, names, rows[end:]):
                return names, end
    return None
