"""A forecast hub's files may hold several targets, such as cases and deaths. Two are never pooled."""

import re
from dataclasses import replace
from pathlib import Path

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Header, Table, quoted
from pipelines.inputs.files.cells.text import read_names
from pipelines.inputs.files.layouts.recognition import Match
from pipelines.inputs.files.merging import Part
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.summary import Summary

# The first hubs put the horizon in the target's name.
_AHEAD = re.compile(r"^-?\d+ \w+ ahead ")


class Targets:
    """The targets that the tables have named so far."""

    def __init__(self, options: ReadingOptions) -> None:
        self._is_picked = Header(list(dict(options.where))).has("target")
        self._seen: dict[str, set[str]] = {}
        # The positions of the tables of truth that name their target, and of those that could be of any.
        self._named: set[int] = set()
        self._unnamed: set[int] = set()

    def note(self, table: Table, match: Match, position: int, in_folder: bool) -> None:
        """Refuse a second target, unless `--map` keeps the two apart."""
        column = table.header.find(match.layout.target)
        if match.layout.has_file_per_target and (column or in_folder or self._is_picked):
            (self._named if column else self._unnamed).add(position)
        if not column or any(column in columns for columns in match.columns.values()):
            return
        seen = self._seen.setdefault(match.layout.target, set())
        names = read_names(table, column).unique().drop_null().to_pylist()
        seen.update(_AHEAD.sub("*", name) for name in names)
        if len({name.removeprefix("*") for name in seen}) > 1:
            raise UsageError(
                f"The files hold more than one {column}: {quoted(sorted(seen))}. "
                f'Pick one with --where {column}="{min(seen)}".'
            )

    def settle_unnamed_truths(self, parts: list[Part], summary: Summary) -> list[Part]:
        """Leave out truth that names no target if other truth does. Else its file's name stands for one."""
        has_named, kept = any(part.position in self._named for part in parts), []
        for part in parts:
            if part.position not in self._unnamed:
                kept.append(part)
            elif has_named:
                summary.remark(part.label, "is left out: it does not name its target, and another file does.")
            else:
                kept.append(replace(part, target=re.sub(r"[\W\d_]", "", Path(part.label).stem)))
                if self._seen:
                    summary.remark(part.label, "does not name its target. Check that it is the forecasts'.")
        return kept
