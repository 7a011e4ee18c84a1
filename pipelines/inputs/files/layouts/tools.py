"""The layouts of `tools.toml`, which says what each forecasting tool calls its columns."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipelines.inputs.files.cells.table import Header

_ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@dataclass(frozen=True)
class Layout:
    """The columns that one tool writes. `a|b` is the first of those columns that a table has.

    Attributes:
        signs: Sets of columns, any one of which shows this tool. `/…/` is a pattern for a name, and `!a` a
            column that the table must lack.
        like: Another layout, whose aliases apply where this one has none.
        aliases: The tool's name for each canonical column. `{}` stands for the `subject`.
        needs: The canonical columns without which it does not fit, or `bounds` for columns of those.
        subject: A pattern that captures what is forecast from a column's name, and its name otherwise.
        output_types: A column that says what each row holds, and a pattern for the rows that are read.
        prepare: The function in `tool_quirks` that leaves out rows or rewrites columns before they are read.
        row_kind: A column that marks some rows as history. Their `point` is then an actual.
        spare: A pattern for the columns that the tool always writes and Bandwatch has no use for.
        target: The column that says what is forecast. Different targets are never pooled.
        has_file_per_target: Without that column, only a file's name tells its target.
        fitted_sign: The tool writes its fit to the past as it writes forecasts, and this column shows that
            nobody has picked the forecasts out.
        may_be_statistics: Beside actuals, its bounds may only sum those up, as `cpu_p95` does.
    """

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

    def fits(self, header: Header) -> bool:
        return any(all(_has(header, word) for word in sign.split()) for sign in self.signs)

    def find_column(self, header: Header, name: str) -> str | None:
        """The table's column for a canonical one: by the tool's name for it, or else by its own."""
        aliases = self.aliases.get(name, name).split("|")
        if self.subject:
            found = header.search(self.subject[0])
            aliases = [alias.format(found[1] if found else self.subject[1]) for alias in aliases]
        return header.find(*aliases, name)


def _has(header: Header, word: str) -> bool:
    if word.startswith("!"):
        return not _has(header, word[1:])
    return bool(header.search(word.strip("/")) if word.startswith("/") else header.find(*word.split("|")))


def _aliases(name: str) -> dict[str, str]:
    return _aliases(_ROWS[name].get("like", "")) | _ROWS[name].get("aliases", {}) if name else {}


LAYOUTS = [Layout(name, **row | {"aliases": _aliases(name)}) for name, row in _ROWS.items()]
CANONICAL = LAYOUTS[0]
