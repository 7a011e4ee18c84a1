"""Tell a table's layout from its header, and which of its columns is which. `layouts.toml` lists them."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipelines.common.errors import UsageError
from pipelines.inputs.files.bounds import MEDIAN, Bounds, find_bounds
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.text import TIME_INDEX, Header, quoted
from scoring.schema.sources import SOURCES, ColumnType

# For each canonical name, the file's column. Several make up one name, joined by a slash, or one time.
Columns = dict[str, list[str]]
# Not columns of any source, but those that its bands or periods may be made from.
_HELPER_COLUMNS = ("quantile", "value", "samples", "sd", "horizon")
COLUMN_TYPES: dict[str, ColumnType] = {
    **{name: kind for source in SOURCES.values() for name, kind in source.columns.items()},
    **dict.fromkeys(_HELPER_COLUMNS, "number"),
    "fold": "text",
}
_FORECAST_VALUES = {"low", "high", "samples", "sd", "probability"}
_TIMES = ("ds", "date", "time", "timestamp", "datetime", "ts", "@timestamp")
_CALENDAR_TIMES = ("day", "week", "month", "quarter", "year")
_TARGET_TIMES = [f"{word} {time}" for word in ("target", "target end", "valid") for time in _TIMES]
# These are the period in some files and the issue time in others.
_UNCLEAR_TIMES = [f"{word} {time}" for word in ("forecast", "prediction", "delivery") for time in _TIMES]
_MODELS = ("model", "model_name", "model_id", ".model")


@dataclass(frozen=True)
class Layout:
    """The columns that one tool writes. `layouts.toml` describes the attributes."""

    name: str
    signs: Sequence[str] = ("",)
    like: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    needs: Sequence[str] = ()
    subject: Sequence[str] = ()
    output_types: Sequence[str] = ()
    prepare: str = ""
    row_kind: str = ""
    spare: str = ""
    target: str = ""
    has_file_per_target: bool = False
    fitted_sign: str = ""
    may_be_statistics: bool = False

    def find_column(self, header: Header, name: str) -> str | None:
        """The table's column for a canonical one: by the tool's name for it, or else by its own."""
        aliases = self.aliases.get(name, name).split("|")
        if self.subject:
            found = header.search(self.subject[0])
            aliases = [alias.format(found[1] if found else self.subject[1]) for alias in aliases]
        return header.find(*aliases, name)


def _aliases(name: str) -> dict[str, str]:
    return _aliases(_ROWS[name].get("like", "")) | _ROWS[name].get("aliases", {}) if name else {}


_ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
LAYOUTS = [Layout(name, **row | {"aliases": _aliases(name)}) for name, row in _ROWS.items()]
CANONICAL = LAYOUTS[0]


def columns_in(columns: Columns) -> set[str]:
    return {column for each in columns.values() for column in each}


class Match(NamedTuple):
    """A layout as it applies to one header."""

    layout: Layout
    columns: Columns
    bounds: list[Bounds]  # what holds the bands, where that is not simply a `low` and a `high`
    may_be_actuals: bool  # what looks like a band may as well describe the actuals, as a day's High does

    @property
    def used(self) -> set[str]:
        bounds = (column for each in self.bounds for column in (*each.columns, each.point) if column)
        return columns_in(self.columns).union(bounds)

    def columns_of(self, kind: ColumnType) -> list[str]:
        return [one for name, each in self.columns.items() if COLUMN_TYPES[name] == kind for one in each]

    @property
    def is_readable(self) -> bool:
        """Outcomes have no period, so Bandwatch's own columns are read without one, to say what they lack."""
        return bool(self.columns.keys() & {"period", "horizon"}) or self.layout is CANONICAL


def map_columns(header: Header, maps: Sequence[tuple[str, str]]) -> Columns:
    """What `--map` means in this header. Files differ, so it may give one name for each of them."""
    mapped: Columns = {}
    for name, wanted in maps:
        if name not in COLUMN_TYPES:
            raise UsageError(f"--map: {name!r} is not one of {', '.join(COLUMN_TYPES)}.")
        is_joined = not header.find(wanted) and (COLUMN_TYPES[name] != "number" or name == "actual")
        parts = [part.strip() for part in wanted.split("+")] if is_joined else [wanted]
        found = header.find_all(parts if wanted else [TIME_INDEX])
        if len(found) == len(parts) and mapped.setdefault(name, found) != found:
            both = quoted(map("+".join, (mapped[name], found)))
            raise UsageError(f"--map {name} is given twice, and one file has both {both}. Give it once.")
    return mapped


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
        [column for column in header.find_all(group) if column not in used]
        for group in (_TARGET_TIMES, _TIMES, _UNCLEAR_TIMES, [TIME_INDEX], _CALENDAR_TIMES)
    )
    if len(target) == 1 and set(named) <= set(plain):
        is_origin = len(plain) == 1 and "issued_at" not in columns
        return {"period": target} | ({"issued_at": plain} if is_origin else {})
    if not named and "issued_at" in columns and not plain and (horizon := header.find("horizon")):
        return {"horizon": [horizon]}
    times = named or target or (plain and plain + unclear) or index or calendar
    return {"period": times} if len(times) == 1 else {}


def apply_layout(layout: Layout, header: Header, options: ReadingOptions) -> Match:
    mapped = map_columns(header, options.maps)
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
        has_own_names = all(name not in mapped and header.find(name) for name in ("period", "actual"))
        points_elsewhere = (has_actual and not has_own_names) or "high" in dict(options.maps)
        doubtful = points_elsewhere and not named_sides and bool({"low", "high"} & columns.keys())
    doubtful = doubtful and not columns.keys() & {"agent", "target_pct"}
    # A `model` is the agent where nothing else is. In a file of actuals it may be a model of machine.
    has_series = columns.keys() & {"series", "actual"} or options.series
    owners = [each for each in bounds if each.is_model or (each.names_something and has_series)]
    lacks_agent = (bounds or columns.keys() & _FORECAST_VALUES) and not (options.agent or owners)
    if lacks_agent and (model := header.find(*_MODELS)) and model not in columns_in(columns):
        columns.setdefault("agent", [model])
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


def _shows(header: Header, word: str) -> bool:
    if word.startswith("!"):
        return not _shows(header, word[1:])
    return bool(header.search(word.strip("/")) if word.startswith("/") else header.find(*word.split("|")))


def recognise_layout(header: Header, options: ReadingOptions) -> Match | None:
    """The first layout that fits and finds a period. Failing that, one that lacks nothing else."""
    ignored, without_period = header.find_all(options.ignore), None
    header = Header(name for name in header.names if name not in ignored) if ignored else header
    for layout in LAYOUTS:
        if any(all(_shows(header, word) for word in sign.split()) for sign in layout.signs):
            match = apply_layout(layout, header, options)
            if all(match.bounds if need == "bounds" else need in match.columns for need in layout.needs):
                if match.columns.keys() & {"period", "horizon"}:
                    return match
                without_period = without_period or match
    match = apply_layout(CANONICAL, header, options)
    has_values = match.columns.keys() & {*_FORECAST_VALUES, "actual", "outcome"}
    return match if has_values and len(match.columns) > 1 else without_period
