"""What a layout provides: how to tell it from its columns, and what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pipelines.inputs.files.cells.table import Header, Table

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
        quantity: The column that says what is forecast. Different quantities are never pooled.
        has_fitted_rows: The tool writes its fit to the past as it writes forecasts.
    """

    name: str
    fits: Callable[[Header], bool] = lambda _: True
    aliases: Aliases | Callable[[Header], Aliases] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    prepare: Callable[[Table], Table] = lambda table: table
    history: tuple[str, str] | None = None
    spare: str = ""
    quantity: str | None = None
    has_fitted_rows: bool = False

    def aliases_in(self, header: Header) -> Aliases:
        return self.aliases(header) if callable(self.aliases) else self.aliases
