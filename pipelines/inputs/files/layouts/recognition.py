"""Tell a table's layout from its header, and which of its columns is which."""

import re
from dataclasses import dataclass

from pipelines.inputs.files.cells.table import TIME_INDEX, Header
from pipelines.inputs.files.layouts.bound_names import MEDIAN, Bounds, find_bounds
from pipelines.inputs.files.layouts.tools import CANONICAL, LAYOUTS, Layout
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.sources import SOURCES, ColumnType

# Not columns of any source, but those that its bands or periods may be made from.
_HELPER_COLUMNS: dict[str, ColumnType] = {"quantile": "number", "value": "number", "horizon": "number"}
COLUMN_TYPES = {name: kind for source in SOURCES.values() for name, kind in source.columns.items()}
COLUMN_TYPES |= _HELPER_COLUMNS
# For each canonical name, the file's column. Several make up one name, joined by a slash, or one time.
Columns = dict[str, list[str]]
_VALUES = {"low", "high", "actual", "probability", "outcome"}
# Where nothing else names the period: the one column of the first group that the table has any of.
_TIMES = (
    ("ds", "date", "time", "timestamp", "datetime", "ts"),
    (TIME_INDEX,),
    ("day", "week", "month", "quarter", "year"),
)
_NO_ONE = re.compile(
    r"y|y_?hat\d*|y_?pred|0|values?|actual|target|mean|forecasts?|pred\w*|quantiles?|coverage|intervals?|ci|pi",
    re.IGNORECASE,
)


def names_something(owner: str | None) -> bool:
    """The `web` of `web_q0.1` does. The `y` of `y_q0.1` is what a tool writes for want of a name."""
    return owner is not None and not _NO_ONE.fullmatch(owner)


def mapped_columns(header: Header, name: str, wanted: str) -> list[str]:
    """The columns that `--map name=wanted` means here, if any. Some names take several: `a+b`."""
    if column := header.find(wanted or TIME_INDEX):
        return [column]
    columns = [header.find(each.strip()) or "" for each in wanted.split("+")]
    return columns if all(columns) and (COLUMN_TYPES[name] != "number" or name == "actual") else []


@dataclass(frozen=True)
class Match:
    """A layout as it applies to one header.

    Attributes:
        bounds: The columns that hold the bands, where these are not simply a `low` and a `high`.
        may_be_actuals: What looks like a band may as well describe the actuals, as a day's High and Low do.
    """

    layout: Layout
    columns: Columns
    bounds: list[Bounds]
    may_be_actuals: bool

    @property
    def has_period(self) -> bool:
        return bool(self.columns.keys() & {"period", "horizon"})

    @property
    def is_readable(self) -> bool:
        """Outcomes have no period, so Bandwatch's own columns are read without one, to say what they lack."""
        return self.has_period or self.layout is CANONICAL


def _find_columns(layout: Layout, header: Header, mapped: Columns) -> Columns:
    """`--map` comes first, then the layout's name for a column, then the canonical one."""
    # `--map point=actual` says that this column is not the actual.
    taken = {column for name, each in mapped.items() if COLUMN_TYPES[name] == "number" for column in each}
    names = [name for name in COLUMN_TYPES if name not in _HELPER_COLUMNS or name in layout.aliases]
    found = {name: layout.find_column(header, name) for name in names}
    columns = {name: [column] for name, column in found.items() if column and column not in taken} | mapped
    return columns if columns.keys() & {"period", "horizon"} else columns | _guess_period(header, columns)


def _guess_period(header: Header, columns: Columns) -> Columns:
    """The column that gives the period where nothing names one, if only one can."""
    if "issued_at" in columns and not header.find(*_TIMES[0]) and (horizon := header.find("horizon")):
        return {"horizon": [horizon]}
    used = {column for each in columns.values() for column in each}
    groups = ([c for c in map(header.find, group) if c and c not in used] for group in _TIMES)
    times = next(filter(None, groups), [])
    return {"period": times} if len(times) == 1 else {}


def apply_layout(layout: Layout, header: Header, options: ReadingOptions) -> Match:
    mapped = {name: found for name, wanted in options.maps if (found := mapped_columns(header, name, wanted))}
    columns = _find_columns(layout, header, mapped)
    used = {column for each in columns.values() for column in each}
    has_actual, aliases = "actual" in columns, layout.aliases
    # Sides that the user or the layout names are the band. A column merely called High yields to a P90.
    named_sides = {"low", "high"} & (mapped.keys() | (columns.keys() & aliases.keys()))
    bounds = []
    if layout is not CANONICAL and not named_sides and "quantile" not in columns:
        bounds = find_bounds([name for name in header.names if name not in used], has_actual)
    # A pair such as `limit_lower` and `limit_upper` is the last resort.
    if "high" in {*columns, *aliases} or (has_actual and not options.target_pct):
        bounds = [b for b in bounds if b.has_levels or (b.owner is None and "high" not in columns)]
    if bounds:
        columns = {name: each for name, each in columns.items() if name not in ("low", "high")}
        doubtful = has_actual and _could_be_statistics(bounds, layout, "actual" in mapped)
    else:
        has_own_names = all(name not in mapped and header.has(name) for name in ("period", "actual"))
        points_elsewhere = (has_actual and not has_own_names) or "high" in dict(options.maps)
        doubtful = points_elsewhere and not named_sides and bool({"low", "high"} & columns.keys())
    return Match(layout, columns, bounds, doubtful and not columns.keys() & {"agent", "target_pct"})


def _could_be_statistics(bounds: list[Bounds], layout: Layout, actual_is_mapped: bool) -> bool:
    """Whether bounds beside actuals could sum those up, as `p95` or `cpu_p05` and `cpu_p95` may."""
    first, *others = bounds
    if actual_is_mapped and not others and min(first.quantiles, default=0) >= MEDIAN:
        return True
    if not layout.may_be_statistics or any(each.is_certain for each in bounds):
        return False
    return actual_is_mapped or (not others and (names_something(first.owner) or not first.has_levels))


def recognise_layout(header: Header, options: ReadingOptions) -> Match | None:
    """The first layout that fits and finds a period. Failing that, one that lacks nothing else."""
    header, fitting = header.without(options.ignore), []
    for layout in (layout for layout in LAYOUTS if layout.fits(header)):
        match = apply_layout(layout, header, options)
        if all(match.bounds if need == "bounds" else need in match.columns for need in layout.needs):
            if match.has_period:
                return match
            fitting.append(match)
    match = apply_layout(CANONICAL, header, options)
    return match if len(match.columns) > 1 and match.columns.keys() & _VALUES else next(iter(fitting), None)
