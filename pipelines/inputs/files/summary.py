"""What the user is told about how the files were read. Like files share a line."""

from collections import Counter
from pathlib import Path

from pipelines.common.wording import listed
from pipelines.inputs.files.cells.table import quoted
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.rows.parsed_columns import ParsedColumns
from scoring.schema.sources import SOURCES

NOUNS = dict(zip(SOURCES, ("bands", "actuals", "probabilities", "outcomes"), strict=True))


class Summary:
    """Gathers how each table was read, and gives it as lines for stderr."""

    def __init__(self, options: ReadingOptions) -> None:
        self._tables: dict[tuple[Path, str], tuple[list[str], Counter[str]]] = {}
        self._remarks: dict[str, list[str]] = {}
        self._sentences: list[str] = []
        self._passed_over: dict[str, list[str]] = {}
        self._unneeded_options = set(options.given)

    def add(self, given: Path, parsed: ParsedColumns, counts: dict[str, int]) -> None:
        """Record a table, which was found at the path that the user had `given`."""
        renamed = [f"{name}={'+'.join(each)}" for name, each in parsed.columns.items() if each != [name]]
        details = [", ".join([parsed.table.file_type, *sorted(parsed.table.notes)]), ", ".join(renamed)]
        if unused := parsed.unused():
            details.append(f"not used: {quoted(unused)}")
        how = f"{parsed.layout.name} ({'; '.join(filter(None, details))})"
        labels, rows = self._tables.setdefault((given, how), ([], Counter()))
        labels.append(parsed.table.label)
        rows.update({NOUNS[name]: count for name, count in counts.items()})
        rows["rows of history, not scored"] += int(parsed.history.sum())
        self._unneeded_options -= parsed.given_and_used
        for remark in parsed.table.remarks:
            self.remark(parsed.table.label, remark)

    def tell(self, sentence: str) -> None:
        self._sentences.append(sentence)

    def pass_over(self, label: str, why: str | None = None) -> None:
        self._passed_over.setdefault(why or "no columns of forecasts or actuals", []).append(label)

    def remark(self, label: str, remark: str) -> None:
        self._remarks.setdefault(remark, []).append(label)

    def lines(self) -> list[str]:
        lines = []
        for (given, how), (labels, rows) in self._tables.items():
            what = f"{len(labels)} tables in {given}" if labels[1:] else labels[0]
            counts = ", ".join(f"{noun}: {count:,}" for noun, count in rows.items() if count)
            lines.append(f"Read {what} as {how}. {counts.capitalize() or 'No rows'}.")
        for remark, (label, *others) in self._remarks.items():
            lines.append(f"{label}{f', like {len(others):,} more,' if others else ''} {remark}")
        lines += self._sentences
        lines += [f"Passed over {listed(labels, 10)}: {why}." for why, labels in self._passed_over.items()]
        for name in sorted(self._unneeded_options):
            lines.append(f"--{name.replace('_', '-')} changed nothing: it only supplies what a file lacks.")
        return lines
