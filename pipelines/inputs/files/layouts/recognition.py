"""Tell a table's layout from its header, and which of its columns is which."""

from dataclasses import dataclass

from pipelines.inputs.files.cells.table import TIME_INDEX, Header
from pipelines.inputs.files.layouts.bound_names import MEDIAN
from pipelines.inputs.files.layouts.bounds import Bounds, find_bounds
from pipelines.inputs.files.layouts.tools import CANONICAL, LAYOUTS, Layout
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.sources import SOURCES, ColumnType

# Not columns of any source, but those that its bands or periods may be made from.
_HELPER_COLUMNS = ("quantile", "value", "samples", "sd", "horizon")
COLUMN_TYPES: dict[str, ColumnType] = {
    **{name: kind for source in SOURCES.values() for name, kind in source.columns.items()},
    **dict.fromkeys(_HELPER_COLUMNS, "number"),
    "fold": "text",
}
# For each canonical name, the file's column. Several make up one name, joined by a slash, or one time.
Columns = dict[str, list[str]]
_VALUES = {"low", "high", "samples", "sd", "actual", "probability", "outcome"}
_PLAIN_TIMES = ("ds", "date", "time", "timestamp", "datetime", "ts", "@timestamp")
_CALENDAR_TIMES = ("day", "week", "month", "quarter", "year")
_TARGET_TIMES = [f"{word} {time}" for word in ("target", "target end", "valid") for time in _PLAIN_TIMES]
# These are the period in some files and the issue time in others.
_UNCLEAR_TIMES = [
    f"{word} {time}" for word in ("forecast", "prediction", "delivery") for time in _PLAIN_TIMES
]
_MODELS = ("model", "model_name", "model_id", ".model")


def columns_in(columns: Columns) -> set[str]:
    return {column for each in columns.values() for column in each}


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
    def used(self) -> set[str]:
        bounds = (column for each in self.bounds for column in (*each.columns, each.point) if column)
        return columns_in(self.columns).union(bounds)

    def columns_of(self, kind: ColumnType) -> list[str]:
        return [one for name, each in self.columns.items() if COLUMN_TYPES[name] == kind for one in each]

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
    return columns if mapped.keys() & {"period", "horizon"} else columns | _find_period(header, columns)


def _find_period(header: Header, columns: Columns) -> Columns:
    """The column that gives the period, if only one can. A `date` beside a `target_date` is the origin."""
    named = columns.get("period", [])
    used = columns_in(columns).difference(named)
    target, plain, unclear, index, calendar = (
        [column for column in map(header.find, group) if column and column not in used]
        for group in (_TARGET_TIMES, _PLAIN_TIMES, _UNCLEAR_TIMES, [TIME_INDEX], _CALENDAR_TIMES)
    )
    if len(target) == 1 and set(named) <= set(plain):
        is_origin = len(plain) == 1 and "issued_at" not in columns
        return {"period": target} | ({"issued_at": plain} if is_origin else {})
    if not named and "issued_at" in columns and not plain and (horizon := header.find("horizon")):
        return {"horizon": [horizon]}
    times = named or target or (plain and plain + unclear) or index or calendar
    return {"period": times} if len(times) == 1 else {}


def apply_layout(layout: Layout, header: Header, options: ReadingOptions) -> Match:
    mapped = {name: found for name, wanted in options.maps if (found := mapped_columns(header, name, wanted))}
    columns = _find_columns(layout, header, mapped)
    has_actual, aliases = "actual" in columns, layout.aliases
    # Sides that the user or the layout names are the band. A column merely called High yields to a P90.
    named_sides = {"low", "high"} & (mapped.keys() | (columns.keys() & aliases.keys()))
    bounds = []
    if layout is not CANONICAL and not named_sides and not columns.keys() & {"quantile", "samples", "sd"}:
        used, point = columns_in(columns), columns.get("point", [None])[0]
        bounds = find_bounds([name for name in header.names if name not in used], point, has_actual)
    # A pair such as `limit_lower` and `limit_upper`, or `mean` and `std`, is the last resort.
    if "high" in {*columns, *aliases} or (has_actual and not options.target_pct):
        plain = [b for b in bounds if b.is_certain or (not b.names_something and (b.sides or options.agent))]
        bounds = [b for b in bounds if b.has_levels or (b in plain and "high" not in columns)]
    if bounds:
        columns = {name: each for name, each in columns.items() if name not in ("low", "high")}
        doubtful = has_actual and _could_be_statistics(bounds, layout, "actual" in mapped)
    else:
        has_own_names = all(name not in mapped and header.has(name) for name in ("period", "actual"))
        points_elsewhere = (has_actual and not has_own_names) or "high" in dict(options.maps)
        doubtful = points_elsewhere and not named_sides and bool({"low", "high"} & columns.keys())
    doubtful = doubtful and not columns.keys() & {"agent", "target_pct"}
    # A `model` is the agent where nothing else is. In a file of actuals it may be a model of machine.
    is_forecast = bounds or columns.keys() & _VALUES - {"actual", "outcome"}
    has_series = columns.keys() & {"series", "actual"} or options.series
    owners = [each for each in bounds if each.is_model or (each.names_something and has_series)]
    lacks_agent = "agent" not in columns and not options.agent and not owners
    if is_forecast and lacks_agent and (model := header.find(*_MODELS)) and model not in columns_in(columns):
        columns = columns | {"agent": [model]}
    return Match(layout, columns, bounds, doubtful)


def _could_be_statistics(bounds: list[Bounds], layout: Layout, actual_is_mapped: bool) -> bool:
    """Whether bounds beside actuals could sum those up, as `p95`, `cpu_p05` or `std` may."""
    first, *others = bounds
    only_high = actual_is_mapped and not others and min(first.quantiles, default=0) >= MEDIAN
    if only_high or first.deviation or first.samples:
        return True
    if not layout.may_be_statistics or any(each.is_certain for each in bounds):
        return False
    return actual_is_mapped or (not others and (first.names_something or not first.has_levels))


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
