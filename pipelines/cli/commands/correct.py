"""`bandwatch correct`: bands as they should have been published, going by the months before them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.cli.reading import check_not_an_input, optional_reading_options, read_given_files
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.wording import listed

if TYPE_CHECKING:
    import pandas as pd

_MEANINGS = {
    "corrected": "corrected",
    "other_lead": "corrected from the history of another lead",
    "unchanged": "in need of no change",
    "too_little_history": "passed through, for too little history",
    "invalid": "passed through as invalid",
}


@click.command("correct")
@options.months
@options.out("Where to write the bands: Parquet if the name ends in .parquet, or else CSV.")
@options.lead
@options.timezone
@options.min_lead
@options.pairing
@optional_reading_options("agent")
@options.config
def command(months: list[str] | None, out: Path, lead: str | None, **reading: Any) -> None:
    """Correct the bands in files, or the warehouse's for --month. Only --out is written.

    Corrections are learnt from the stored months, and from any demand in the files. Each band uses only
    months that had ended when it was issued. The column `correction` says what was done to it.

    --lead takes only the bands that would be scored at that lead. Without files, --agent takes one agent's.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from pipelines.store.missing_tables import describe_missing_tables
    from scoring.api import monthly_rows
    from scoring.correcting import bands_at_lead, errors_by_lead
    from scoring.schema.conversion import source_table
    from scoring.schema.sources import BANDS, DEMAND

    if not months and not reading["files"]:
        raise UsageError("Name the files of the bands to correct, or give --month for the warehouse's.")
    check_not_an_input("--out", out, reading["files"])
    if out.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".gz", ".zip"):
        raise UsageError(f"--out writes CSV or Parquet, not {out.suffix}. End the name in .csv or .parquet.")
    monitor = options.current_monitor()
    timezone, rules, errors = monitor.settings.timezone, monitor.settings.scoring, {}
    if not reading["files"]:
        parts = [chunk for each in months or () for chunk in monitor.read_month(BANDS, each)]
        if agent := reading["agent"]:
            parts = [chunk.filter(pc.field("agent") == agent) for chunk in parts]
    else:
        frames = read_given_files(timezone, **reading)
        if len(frames.get(DEMAND.name, ())):
            errors = errors_by_lead(frames, timezone, rules)
        parts = (
            [rows[BANDS.name] for each, rows in monthly_rows(frames, timezone, rules) if each in months]
            if months
            else [source_table(BANDS, frames.get(BANDS.name), timezone)]
        )
    bands = pa.concat_tables(part.cast(BANDS.schema) for part in (BANDS.schema.empty_table(), *parts))
    if not len(bands := bands_at_lead(bands, lead, timezone, rules) if lead else bands):
        where = "The files hold" if reading["files"] else "The warehouse has"
        asked = {"of": reading["agent"], "at the lead": lead, "for": months and listed(months)}
        which = "".join(f" {words} {value}" for words, value in asked.items() if value)
        raise BandwatchError(f"{where} no bands{which}. Nothing was written.")
    corrected = monitor.correct(bands, errors)
    write_whole(
        out, corrected.to_parquet(index=False) if out.suffix.lower() == ".parquet" else _as_csv(corrected)
    )

    counts = corrected["correction"].value_counts()
    done = [f"{counts[mark]:,} {meaning}" for mark, meaning in _MEANINGS.items() if mark in counts]
    say(f"Wrote {len(corrected):,} bands to {out}: {'; '.join(done)}.")
    if not reading["files"] and "corrected" in counts and {*(months or ())} <= {*monitor.store.months()}:
        say(f"To see how they would have done: bandwatch score {out} --warehouse-demand")
    if set(counts.index) <= {"too_little_history", "invalid"}:
        say(
            "Nothing was corrected. That takes months of these agents and series that ended before the bands "
            "were issued: score them with `bandwatch run --from M --to M`, or name files of their bands and "
            "demand too."
        )
    for note in describe_missing_tables(
        monitor.store, months or monitor.store.months()[-1:], with_history=True
    ):
        say(note)


def _as_cell(name: str) -> str:
    """A carriage return is spelled out: the writer would not quote it, and it would end the row."""
    from pipelines.common.spreadsheets import escape_formulas

    return escape_formulas(name.replace("\r", r"\r"))


def _as_csv(bands: "pd.DataFrame") -> bytes:
    """Names and times repeat, so each distinct one is spelled once."""
    names = {name: bands[name].astype("category").map(_as_cell, "ignore") for name in ("agent", "series")}
    times = {
        name: bands[name].astype("category").map(lambda time: time.isoformat(), "ignore")
        for name in ("period", "issued_at")
    }
    return bands.assign(**names, **times).to_csv(index=False, lineterminator="\n").encode()
