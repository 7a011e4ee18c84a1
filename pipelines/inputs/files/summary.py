"""What the user is told about how the files were read. Like files of one folder share a line."""

import re
from collections import Counter
from pathlib import Path

from pipelines.inputs.files.cells.table import quoted
from pipelines.inputs.files.layouts.layout import Layout
from pipelines.inputs.files.merging import NOUNS
from pipelines.inputs.files.rows.parsed_columns import Fields


def unused_columns(layout: Layout, fields: Fields) -> list[str]:
    """The table's columns that were given no meaning, but for those that its tool always adds."""
    header = fields.table.header
    known = fields.used | {header.find(name) for name, _ in fields.options.where}
    known.add(header.find(layout.quantity or ""))
    return [n for n in header.named if n not in known and not re.fullmatch(layout.spare, n, re.IGNORECASE)]


class Summary:
    def __init__(self) -> None:
        self._tables: dict[tuple[Path, str], tuple[list[str], Counter[str]]] = {}
        self._remarks: dict[str, list[str]] = {}
        self.endings: list[str] = []

    @property
    def labels(self) -> list[str]:
        return [label for labels, _ in self._tables.values() for label in labels]

    def add(self, given: Path, layout: Layout, fields: Fields, counts: dict[str, int]) -> None:
        """Record a table, which was found at the path that the user had `given`."""
        renamed = [f"{name}={'+'.join(each)}" for name, each in fields.columns.items() if each != [name]]
        details = [", ".join(fields.traits), ", ".join(renamed)]
        if unused := unused_columns(layout, fields):
            details.append(f"not used: {quoted(unused)}")
        how = f"{layout.name} ({'; '.join(filter(None, details))})"
        labels, rows = self._tables.setdefault((given, how), ([], Counter()))
        labels.append(fields.table.label)
        rows.update({NOUNS[name]: count for name, count in counts.items()})
        rows["rows of history, not scored"] += int(fields.history.sum())
        for remark in fields.remarks:
            self.remark(fields.table.label, remark)

    def remark(self, label: str, remark: str) -> None:
        self._remarks.setdefault(remark, []).append(label)

    def remarks(self) -> list[str]:
        return [
            f"{label}{f', like {len(others):,} more,' if others else ''} {remark}"
            for remark, (label, *others) in self._remarks.items()
        ]

    def lines(self) -> list[str]:
        lines = []
        for (given, how), (labels, rows) in self._tables.items():
            what = f"{len(labels)} tables in {given}" if labels[1:] else labels[0]
            counts = ", ".join(f"{noun}: {count:,}" for noun, count in rows.items() if count)
            lines.append(f"Read {what} as {how}. {counts.capitalize() or 'No rows'}.")
        return lines + self.remarks() + self.endings
