"""`outlook`, `correct` and `compare`: plans from files, or else from the warehouse. They store nothing."""

from datetime import date, datetime
from pathlib import Path
from typing import Any

import click
import pandas as pd
import pyarrow.compute as pc

from pipelines.cli import options
from pipelines.cli.printing.tables import print_table
from pipelines.cli.printing.terminal import fail_gate, say
from pipelines.cli.reading import check_not_an_input, optional_reading_options, read_given_files
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import add_months, last_complete_month, month_range
from pipelines.common.records import escape_formulas
from pipelines.common.wording import count, listed, short_names
from pipelines.runs.monitor import Monitor
from pipelines.runs.outlook import horizon_of, warehouse_outlook, work_out
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from pipelines.store.reviews import describe_missing_tables
from scoring.api import bands_at_lead, errors_by_lead, monthly_rows
from scoring.outlook.days import summarise_days
from scoring.planning.comparison import Comparison
from scoring.planning.corrections import corrected_bands, issue_months
from scoring.schema.conversion import source_table
from scoring.schema.labels import NO_LABELS
from scoring.schema.sources import BANDS, DEMAND, LABELS
from scoring.schema.tables import Tables

_AHEAD = "series agent recommended needed published_top windows exceeded limit breach_pct breach_date to_add"
_MEANINGS = {
    "corrected": "corrected",
    "other_lead": "corrected from the history of another lead",
    "unchanged": "in need of no change",
    "too_little_history": "passed through, for too little history",
    "invalid": "passed through as invalid",
}
_COMPARED = ["agent_a", "agent_b", "outcome", "ratio", "ratio_lower", "ratio_upper", "forecasts", "periods"]
# An agent can win by skipping what is hard, so the gate allows it few gaps.
_MOST_SKIPPED = 0.05


def _read_any_files(settings: Settings, reading: dict[str, Any], *labels: str) -> Tables | None:
    """None without files. Their options are then refused, so that none passes for a filter."""
    if reading["files"]:
        return read_given_files(settings.timezone, labels=labels, **reading)
    for each in click.get_current_context().command.params:
        if reading.get(str(each.name)) not in (None, ()):
            raise UsageError(f"{each.opts[0]} says how to read a file, and no file is named.")
    return None


@click.command()
@options.day("--as-of", "Use only what was known as this day ended. Default: yesterday, or where files end.")
@options.setting("outlook", "--horizon", "How far ahead, such as 28d or 6w.", metavar="DURATION")
@options.setting("outlook", "--risk", "The chance of running short, in percent.", "risk_pct", type=float)
@options.output_format
@options.timezone
@options.pairing
@optional_reading_options
def outlook(as_of: datetime | None, output_format: str, **reading: Any) -> None:
    """Say how much of each series to hold, going by the files or else the warehouse. Nothing is stored.

    Demand passes `needed` within the horizon with the chance that --risk gives. It did so in `exceeded`
    of the past `windows`. With a limit, `breach_pct` is the chance of passing that.
    """
    settings, day = options.current_settings(), as_of.date() if as_of else None
    if day and not date(1902, 1, 1) <= day <= clock.today(settings.timezone):
        raise UsageError(f"Cannot look ahead from {day}: give a day from 1902 up to today.")
    frames = _read_any_files(settings, reading)
    rows = warehouse_outlook(Monitor(settings), day) if frames is None else _look_ahead(settings, day, frames)
    if rows.empty:
        raise BandwatchError("There are no bands to look ahead with. Check --as-of, and what was read.")
    shown = [name for name in _AHEAD.split() if rows[name].notna().any() or name == "needed"]
    print_table(rows, output_format, shown, spare=["published_top", "breach_date"])
    first = rows.iloc[0]
    say(f"For the {count(first.horizon_days, 'day')} after {first.as_of}, at a risk of {first.risk_pct:g}%.")
    for note, some in rows.groupby("note"):
        agents = f" by {short_names(some['agent'].dropna())}" if some["agent"].notna().any() else ""
        say(f"{short_names(some['series'])}{agents}: {note}")


def _look_ahead(settings: Settings, as_of: date | None, frames: Tables) -> pd.DataFrame:
    zone, rules = settings.timezone, settings.scoring
    if not all(len(frames.get(source.name, ())) for source in (BANDS, DEMAND)):
        raise UsageError("The outlook needs both bands and past demand. Name the files of each.")
    if not as_of:
        demand, bands = frames[DEMAND.name].dropna(subset="actual"), frames[BANDS.name]
        newest = [times.max() for times in (demand["period"], bands["issued_at"].dropna()) if len(times)]
        as_of = min(max(newest).tz_convert(zone).date(), clock.today(zone)) if newest else None
    horizon = horizon_of(settings, as_of)
    months = (
        summarise_days(rows[BANDS.name], rows[DEMAND.name], horizon, zone, rules)
        for month, rows in monthly_rows(frames, zone, rules)
        if month in horizon.months
    )
    return work_out(settings, months, horizon)["outlook"]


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
    frames = _read_any_files(monitor.settings, reading if files else reading | {"agent": None})
    if frames is not None:
        if len(frames.get(DEMAND.name, ())):
            errors = errors_by_lead(frames, zone, rules)
        if months:
            parts = [rows[BANDS.name] for month, rows in monthly_rows(frames, zone, rules) if month in months]
        else:
            parts = [source_table(BANDS, frames.get(BANDS.name), zone)]
    else:
        chunks = (chunk for month in months or () for chunk in monitor.read_month(BANDS, month))
        parts = [chunk.filter(pc.field("agent") == agent) if agent else chunk for chunk in chunks]
    bands = BANDS.stack(parts)
    if not len(bands := bands_at_lead(bands, lead, zone, rules) if lead else bands):
        where = "The files hold" if files else "The warehouse has"
        asked = {"of": agent, "at the lead": lead, "for": months and listed(months)}
        which = "".join(f" {words} {value}" for words, value in asked.items() if value)
        raise BandwatchError(f"{where} no bands{which}. Nothing was written.")
    errors = monitor.store.errors_to_learn_from(*issue_months(bands, zone), errors)
    corrected = corrected_bands(bands, errors, zone)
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


@click.command()
@click.argument("a")
@click.argument("b")
@options.months
@options.scope
@options.choice(
    "--fail-on", "worse undecided", "Exit with status 3 if B is worse. With undecided, unless B is better."
)
@options.output_format
@options.timezone
@options.forecasts
@options.pairing
@optional_reading_options
def compare(a: str, b: str, months: list[str] | None, by: str | None, **given: Any) -> None:
    """Is agent B better than agent A? Nothing is stored or sent.

    They meet only where both forecast the same series, period, aggregate and level at the same lead. The
    ratio is B's loss over A's, so under 1 favours B. It reads all the months of the files, or without files
    the warehouse's three months up to the latest scored one.
    """
    lead, fail_on, output_format = map(given.pop, ("lead", "fail_on", "output_format"))
    if a == b:
        raise UsageError("Name two different agents.")
    settings = options.current_settings()
    comparison = Comparison((a, b), settings.timezone, settings.scoring, lead, by)
    _add_months(comparison, settings, months, (by,) if by else (), given)
    if unknown := [name for name in (a, b) if name not in comparison.agents_seen]:
        others = f" There are {listed(sorted(comparison.agents_seen), 8)}." if comparison.agents_seen else ""
        raise UsageError(f"No agent named {unknown[0]!r} has bands in the months compared.{others}")
    result = comparison.result()
    shared, only_a, only_b = result[["forecasts", "only_a", "only_b"]].sum()
    of_a, of_b = (listed(sorted(comparison.quantities[name])) for name in (a, b))
    if of_a and of_b and not comparison.quantities[a] & comparison.quantities[b]:
        raise BandwatchError(f"{a} ({of_a}) and {b} ({of_b}) do not forecast the same thing.")
    if not shared:
        raise BandwatchError(
            f"{a} and {b} share no forecast, so they cannot be compared. They must have timely bands for the "
            "same series, period and level, issued equally far ahead, and there must be an actual. "
            f"{a} has {only_a:,} forecasts that could be scored, and {b} has {only_b:,}."
        )
    print_table(result, output_format, ["group"] * bool(by) + _COMPARED)
    for name, alone in ((a, only_a), (b, only_b)):
        if alone:
            say(f"Left out: {count(alone, 'forecast')} that only {name} made at that level and lead.")
    # In a group that only B forecasts, there is nothing for it to beat.
    contested = result[result["forecasts"] + result["only_a"] > 0]
    if fail_on and len(failing := contested[contested["outcome"].isin(["worse", fail_on])]):
        how = "worse" if (failing["outcome"] == "worse").all() else "not clearly better"
        fail_gate(f"{b} is {how} than {a}" + (f" for {listed(list(failing['group']))}" if by else ""))
    skipped = comparison.skipped_by_b()
    if fail_on == "undecided" and skipped > _MOST_SKIPPED * (skipped + shared):
        fail_gate(f"{b} skipped {skipped:,} of {a}'s {skipped + shared:,} forecasts, perhaps the hard ones")


def _add_months(
    comparison: Comparison, settings: Settings, months: list[str] | None, by: tuple[str, ...], reading: dict
) -> None:
    if (frames := _read_any_files(settings, reading, *by)) is not None:
        labels = gather_labels(settings, frames.get(LABELS.name), by)
        for month, rows in monthly_rows(frames, settings.timezone, settings.scoring):
            if not months or month in months:
                comparison.add_month([rows[BANDS.name]], [rows[DEMAND.name]], labels)
        return
    grouped = settings.scoring.model_copy(update={"group_by": by})
    monitor = Monitor(settings.model_copy(update={"scoring": grouped}))
    if not months:
        latest = max(monitor.store.months(), default=last_complete_month(settings.timezone))
        months = month_range(add_months(latest, -2), latest)
        say(f"Comparing {months[0]} to {latest}. --from and --to choose other months.")
    for month in months:
        labels = monitor.labels(month) if by else NO_LABELS
        comparison.add_month(monitor.read_month(BANDS, month), monitor.read_month(DEMAND, month), labels)
