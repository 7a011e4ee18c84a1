"""The layouts of `tools.toml`, which says what each tool calls its columns, and the code that two need."""

import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from pipelines.inputs.files.cells.table import Header, Table
from pipelines.inputs.files.cells.text import read_names

_ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_MODEL_IN_PATH = r"/model-output/([^/]+)/[^/]+$|/\d{4}-\d\d-\d\d-([^/]+?)(\.gz|\.snappy)?\.[a-z]+(\.gz)?$"


@dataclass(frozen=True)
class Layout:
    """The columns that one tool writes. `tools.toml` describes the attributes."""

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


def with_agent_from_path(table: Table) -> Table:
    """A hub keeps the model's name in the path."""
    found = re.search(_MODEL_IN_PATH, table.path.absolute().as_posix(), re.IGNORECASE)
    if not found or table.header.find("model_id", "agent", "model"):
        return table
    table.notes.add("agent from the path")
    return table.with_column("agent", pa.repeat(found[1] or found[2], len(table)))


def _variant_as_name(text: str | None) -> str | None:
    if text is None or re.fullmatch(r"null|NULL|\\\\?N", text):
        return None
    with suppress(ValueError, TypeError, RecursionError):
        if text.startswith("["):
            return "/".join(json.loads(text, parse_int=str, parse_float=str))
    return re.sub('^"(.+)"$', r"\1", text)


def with_plain_series(table: Table) -> Table:
    """Snowflake's SERIES is exported as JSON: null, a name in quotes, or a list of a name's parts."""
    column = table.header.find("series")
    if not column or not len(table):
        return table
    coded = read_names(table, column).dictionary_encode()
    names = pa.array(map(_variant_as_name, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    return table.without([column]) if names.null_count == len(names) else table.with_column(column, names)


def _aliases(name: str) -> dict[str, str]:
    return _aliases(_ROWS[name].get("like", "")) | _ROWS[name].get("aliases", {}) if name else {}


LAYOUTS = [Layout(name, **row | {"aliases": _aliases(name)}) for name, row in _ROWS.items()]
CANONICAL = LAYOUTS[0]
PREPARATIONS = {"agent from the path": with_agent_from_path, "series from JSON": with_plain_series}
