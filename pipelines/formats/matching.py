"""Tell a table's layout from its header, and find its canonical columns."""

from pipelines.formats.fields import KINDS, Columns
from pipelines.formats.layouts import LAYOUTS, canonical
from pipelines.formats.layouts.base import Layout
from pipelines.formats.options import ReadingOptions
from pipelines.formats.table import Header

_VALUES = {"low", "high", "actual", "probability", "outcome"}


def mapped_columns(header: Header, name: str, wanted: str) -> list[str]:
    """The columns that `--map name=wanted` means here, if any. A name may be made of several: `a+b`."""
    if column := header.find(wanted):
        return [column]
    parts = [header.find(part.strip()) for part in wanted.split("+")]
    return list(filter(None, parts)) if KINDS[name] == "text" and all(parts) else []


def find_columns(layout: Layout, header: Header, options: ReadingOptions) -> Columns:
    """`--map` comes first, then the layout's name for a column, then the canonical one."""
    mapped = {
        name: columns for name, wanted in options.maps if (columns := mapped_columns(header, name, wanted))
    }
    # `--map point=actual` says that this column is not the actual.
    taken = {column for name, columns in mapped.items() if KINDS[name] == "number" for column in columns}
    found = {name: header.find(*layout.aliases.get(name, ()), name) for name in KINDS}
    return {name: [column] for name, column in found.items() if column and column not in taken} | mapped


def find_layout(header: Header, options: ReadingOptions) -> Layout | None:
    for layout in LAYOUTS:
        if layout.fits(header) and "period" in find_columns(layout, header, options):
            return layout
    names = find_columns(canonical.LAYOUT, header, options).keys()
    return canonical.LAYOUT if len(names) > 1 and names & _VALUES else None
