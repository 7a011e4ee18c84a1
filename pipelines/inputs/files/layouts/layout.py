"""What a layout provides: how to tell it from its columns, and what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pipelines.inputs.files.cells.table import Header, Table
from scoring.schema.sources import SOURCES, ColumnType

# Not columns of any source, but those that its bands or periods may be made from.
HELPER_COLUMNS: dict[str, ColumnType] = {"quantile": "number", "value": "number", "horizon": "number"}
COLUMN_TYPES = {name: kind for source in SOURCES.values() for name, kind in source.columns.items()}
COLUMN_TYPES |= HELPER_COLUMNS
# For each canonical name, the file's column. Several make up one name, joined by a slash, or one time.
Columns = dict[str, list[str]]
Aliases = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Layout:
    """The columns that one tool writes.

    Attributes:
        fits: Whether a header has this tool's own columns.
        aliases: The tool's names for each canonical column, the preferred first.
        needs: The canonical columns without which it does not fit, or `bounds` for columns of those.
        prepare: Leaves out rows or rewrites columns before anything is parsed.
        history: A column and the value with which it marks a row as history. Its `point` is then an actual.
        spare: A pattern for the columns that the tool always writes and Bandwatch has no use for.
        target: The column that says what is forecast. Different targets are never pooled.
        has_file_per_target: Without that column, only a file's name tells its target.
        fitted_sign: The tool writes its fit to the past as it writes forecasts, and this column shows that
            nobody has picked the forecasts out.
        may_be_statistics: Beside actuals, its bounds may only sum those up, as `cpu_p95` does.
    """

    name: str
    fits: Callable[[Header], bool] = lambda _: True
    aliases: Aliases | Callable[[Header], Aliases] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    prepare: Callable[[Table], Table] = lambda table: table
    history: tuple[str, str] | None = None
    spare: str = ""
    target: str = ""
    has_file_per_target: bool = False
    fitted_sign: str = ""
    may_be_statistics: bool = False

    def aliases_in(self, header: Header) -> Aliases:
        return self.aliases(header) if callable(self.aliases) else self.aliases
