"""`bandwatch correct`: bands as they should have been published, going by the months before them."""

from pathlib import Path
from typing import Any

import click
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.cli.reading import (
    check_not_an_input,
    optional_reading_options,
    read_given_files,
    refuse_file_options,
)
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.spreadsheets import escape_formulas
from pipelines.common.wording import listed
from pipelines.runs.monitor import Monitor
from pipelines.store.missing_tables import describe_missing_tables
from scoring.api import monthly_rows
from scoring.correcting import bands_at_lead, errors_by_lead
from scoring.schema.conversion import source_table
from scoring.schema.sources import BANDS, DEMAND

_MEANINGS = {
    "corrected": "corrected",
    "other_lead": "corrected from the history of another lead",
    "unchanged": "in need of no change",
    "too_little_history": "passed through, for too little history",
    "invalid": "passed through as invalid",
}


@click.command()
@options.months
@options.out("Where to write the bands: Parquet if the name ends in .parquet, or else CSV.")
@options.lead
@options.timezone
@options.min_lead
@options.pairing
@optional_reading_options
def correct(months: list[str] | None, out: Path, lead: str | None, **reading: Any) -> None:
    """Correct the bands in files, or the warehouse's for --month. Only --out is written.

    Corrections are learnt from the stored months, and from any demand in the files. Each band uses only
    months that had ended when it was issued. The column `correction` says what was done to it.

    --lead takes only the bands that would be scored at that lead. Without files, --agent takes one agent's.
    """
    files, agent = reading["files"], reading["agent"]
    if not months and not files:
        raise UsageError("Name the files of the bands to correct, or give --month for the warehouse's.")
    check_not_an_input("--out", out, files)
    if out.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".gz", ".zip"):
        raise UsageError(f"--out writes CSV or Parquet, not {out.suffix}. End the name in .csv or .parquet.")
    monitor = Monitor(options.current_settings())
    zone, rules, errors = monitor.settings.timezone, monitor.settings.scoring, {}
    if files:
        frames = read_given_files(zone, **reading)
        if len(frames.get(DEMAND.name, ())):
            errors = errors_by_lead(frames, zone, rules)
        if months:
            parts = [rows[BANDS.name] for month, rows in monthly_rows(frames, zone, rules) if month in months]
        else:
            parts = [source_table(BANDS, frames.get(BANDS.name), zone)]
    else:
        refuse_file_options(reading | {"agent": None})
        chunks = (chunk for month in months or () for chunk in monitor.read_month(BANDS, month))
        parts = [chunk.filter(pc.field("agent") == agent) if agent else chunk for chunk in chunks]
    bands = pa.concat_tables(part.cast(BANDS.schema) for part in (BANDS.schema.empty_table(), *parts))
    if not len(bands := bands_at_lead(bands, lead, zone, rules) if lead else bands):
        where = "The files hold" if files else "The warehouse has"
        asked = {"of": agent, "at the lead": lead, "for": months and listed(months)}
        which = "".join(f" {words} {value}" for words, value in asked.items() if value)
        raise BandwatchError(f"{where} no bands{which}. Nothing was written.")
    corrected = monitor.correct(bands, errors)
    is_parquet = out.suffix.lower() == ".parquet"
    write_whole(out, corrected.to_parquet(index=False) if is_parquet else _as_csv(corrected))

    counts, scored = corrected["correction"].value_counts(), monitor.store.months()
    done = [f"{counts[mark]:,} {meaning}" for mark, meaning in _MEANINGS.items() if mark in counts]
    say(f"Wrote {len(corrected):,} bands to {out}: {'; '.join(done)}.")
    if not files and "corrected" in counts and {*(months or ())} <= {*scored}:
        say(f"To see how they would have done: bandwatch score {out} --warehouse-demand")
    if set(counts.index) <= {"too_little_history", "invalid"}:
        say(
            "Nothing was corrected. That takes months of these agents and series that ended before the bands "
            "were issued: score them with `bandwatch run --from M --to M`, or name their files too."
        )
    say(*describe_missing_tables(monitor.store, months or scored[-1:], with_history=True))


def _as_csv(bands: pd.DataFrame) -> bytes:
    """Names and times repeat, so each distinct one is spelled once."""
    cells = bands.astype(dict.fromkeys(["agent", "series", "period", "issued_at"], "category"))
    for column in ("agent", "series"):
        # The writer would not quote a carriage return, which would end the row.
        cells[column] = cells[column].map(lambda name: escape_formulas(name.replace("\r", r"\r")), "ignore")
    for column in ("period", "issued_at"):
        cells[column] = cells[column].map(lambda time: time.isoformat(), "ignore")
    return cells.to_csv(index=False, lineterminator="\n").encode()
