"""Checks a set-up. It scores a month as a run would, in a temporary folder, and says what it finds."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.database import describe_url
from pipelines.common.errors import BandwatchError
from pipelines.common.months import month_bounds
from pipelines.common.wording import count, listed
from pipelines.inputs.snapshots.batches import finish_month
from pipelines.inputs.warehouse.queries import Query
from pipelines.inputs.warehouse.reader import Warehouse
from pipelines.review.figures.leads import longer_leads_sentence, unscored_leads, unscored_leads_sentences
from pipelines.review.figures.results import RowCount, typed
from pipelines.review.figures.rows import Rows, tallied
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import plan_month, pull_source, tally_month
from pipelines.settings.model import Settings
from pipelines.settings.patterns import describe_unmatched_patterns
from pipelines.store.missing_tables import describe_missing_tables
from scoring.pairing.timelines import on_the_calendar
from scoring.schema.labels import Labels
from scoring.schema.own_rules import resolve_rules
from scoring.schema.periods import HOUR, length_name
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.selection import in_scope
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, Source
from scoring.schema.tables import Tables

Status = Literal["ok", "warning", "problem"]
_ZONED, _LOCAL = "time with offset", "time without offset"
_WHAT_PAIRS = {BANDS.name: "bands find an actual", PROBABILITIES.name: "probabilities find an outcome"}
_MOST_NOTES, _MOST_AGENTS = 3, 20
_MISMATCHES = ("period_length", "unknown_length", "month_ends", "wrong_scale")


class Check(NamedTuple):
    status: Status
    subject: str
    detail: str


_NO_CHANNEL = Check(
    "warning", "channels", "No channel is configured, so alerts reach nobody. Add [[channels]]."
)
_WATCH_IS_OFF = "The daily watch is off, so a broken forecast is told only when its month is scored."


class _InspectedWarehouse(Warehouse):
    """Notes each source's column types while it is read, so that one pass serves every check."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.warehouse, settings.timezone, settings.scoring)
        self.types: dict[str, dict[str, str]] = defaultdict(dict)

    def read_unconverted(self, query: Query) -> Iterator[pa.RecordBatch]:
        source, types = query.source, self.types[query.source.name]
        for batch in super().read_unconverted(query):
            for name in batch.schema.names:
                if types.get(name, "empty") == "empty":
                    types[name] = _type_in_words(batch[name], source.columns[name] == "time")
            yield batch


def check_set_up(settings: Settings, settings_file: Path | None, month: str) -> Iterator[Check]:
    yield Check("ok", "settings", str(settings_file or "no file; defaults and environment"))
    start, end = (edge.isoformat(" ", "minutes") for edge in month_bounds(month, settings.timezone))
    yield Check("ok", "time zone", f"{settings.timezone}, so {month} runs from {start} to {end}.")
    if settings.start_month and month < settings.start_month:
        yield Check("warning", "month", f"{month} is before start_month. Lower that setting to run it.")
    with TemporaryDirectory() as folder:
        yield from _check_warehouse(settings, month, Path(folder))
    try:
        store = Monitor(settings).store
        yield Check("ok", "results", store.describe())
        for note in describe_missing_tables(store, [month], with_history=True):
            yield Check("warning", "results", note)
    except BandwatchError as error:
        yield Check("problem", "results", str(error))
    watching = f"The month so far is read each day at {settings.watch.hour:02d}:00."
    yield Check("ok", "watch", watching if settings.watch.enabled else _WATCH_IS_OFF)
    names = ", ".join(f"{channel.name} ({channel.kind})" for channel in settings.channels)
    yield Check("ok", "channels", f"{names}. Nothing was sent.") if names else _NO_CHANNEL


def _check_warehouse(settings: Settings, month: str, folder: Path) -> Iterator[Check]:
    """Pull each source into the folder, and score the month from there."""
    monitor, subject, failed = Monitor(settings.with_stores_in(folder)), "warehouse", set()
    monitor.warehouse = warehouse = _InspectedWarehouse(settings)
    try:
        sources = warehouse.sources_in_use()
        yield Check("ok", "warehouse", describe_url(settings.warehouse.url))
        # The outcomes are found through the probabilities, so they would fail for the same reason.
        for source in (one for one in sources if one != OUTCOMES or PROBABILITIES.name not in failed):
            try:
                yield _check_source(monitor, warehouse, source, month)
            except BandwatchError as error:
                failed.add(source.name)
                yield Check("problem", source.name, str(error))
        if failed:
            return
        subject = "labels"
        plan = plan_month(monitor, month, "doctor")
    except BandwatchError as error:
        yield Check("problem", subject, str(error))
        return
    tables = finish_month(monitor.snapshots, plan, [tally_month(monitor, plan)])
    counts = typed(RowCount, in_scope(tables["rows"]))
    if {warehouse.types[source.name].get("period") for source in (BANDS, DEMAND)} == {_ZONED, _LOCAL}:
        # Hourly periods that are whole hours out still all find an actual, so no count would show it.
        detail = f"Only one side's periods have an offset. Make sure the other's are in {warehouse.timezone}."
        yield Check("warning", "time zone", detail)
    if not counts:
        detail = f"{month} has no forecasts to score. Load some, or check another month with --month."
        yield Check("problem", "month", detail)
    for sentence in describe_unmatched_patterns(settings, tables.__getitem__):
        yield Check("warning", "settings", sentence)
    yield from _check_agents(tables["presence"], counts, settings.scoring)
    for name, what_pairs in _WHAT_PAIRS.items():
        if own := [row for row in counts if row.source == name]:
            yield _check_pairing(own, what_pairs, settings.alerts.max_unscorable_pct)
    yield from _check_scopes(tables, plan.labels, settings)


def _check_agents(presence: pd.DataFrame, counts: list[RowCount], rules: Rules) -> Iterator[Check]:
    """Each agent's rhythm and rules, and the settings that mend a mismatch. Alike agents share a line."""
    steps = pd.Series(on_the_calendar(presence["step_hours"].to_numpy() * HOUR), presence.index)
    feeds = presence.assign(rhythm=("every " + steps.map(length_name, "ignore").astype("str")).fillna("once"))
    bands, demand = (feeds[feeds["feed"] == name] for name in ("bands", "demand"))
    codes, distinct = resolve_rules(rules, bands["agent"], bands["series"])
    of_demand = bands["series"].map(demand.set_index("series")["rhythm"]).astype("str").fillna("never")
    written = pd.array([own.as_written or "the defaults" for own in distinct], "str")[codes]
    lines = "Bands come " + bands["rhythm"] + ", and demand " + of_demand + ". Rules: " + written + "."
    amiss = {row.agent: row for row in counts if row.cause in _MISMATCHES}
    alike: dict[tuple[Status, str], set[str]] = defaultdict(set)
    for agent, line in dict.fromkeys(zip(bands["agent"], lines, strict=True)):
        if (row := amiss.get(agent)) and row.cause == "wrong_scale":
            alike["problem" if row.suggested_settings else "warning", f"{line}\n{row.note}"].add(agent)
        else:
            alike["warning" if row else "ok", line].add(agent)
    for (status, line), agents in alike.items():
        yield Check(status, listed(sorted(agents), _MOST_AGENTS), line)
    if mends := list(dict.fromkeys(row.suggested_settings for row in counts if row.suggested_settings)):
        opening = "These lines would mend that. Put them above any entry that sets the same key."
        yield Check("warning", "rules", "\n".join([opening, *mends]))


def _check_pairing(counts: list[RowCount], what_pairs: str, limit_pct: float) -> Check:
    """By the counts of a run, so that rows set aside on purpose count neither way."""
    rows = Rows(counts)
    # Rounded down, so that 100% means all.
    line = f"{rows.scored:,} of {rows.due:,} ({1000 * rows.scored // max(rows.due, 1) / 10:g}%) {what_pairs}."
    for opening, reasons in (("Not scored", rows.lost_by_reason), ("Set aside", rows.set_aside_by_reason)):
        if reasons:
            line += f" {opening}: {tallied(reasons)}."
    agents = {agent: Rows(list(own)) for agent, own in groupby(counts, lambda row: row.agent)}
    short = [agent for agent, own in agents.items() if own.lost_over(limit_pct)]
    lines = [line]
    if 0 < len(short) < len(agents):
        lines.append(f"Too few do for {listed([repr(agent) for agent in short])}.")
    concerned = [
        row
        for row in rows.counts
        if row.note and row.reason != "scored" and (row.agent in short or row in rows.mismatched)
    ]
    lines += list(dict.fromkeys(str(row.note) for row in concerned))[:_MOST_NOTES]
    if rows.lost_over(limit_pct) or rows.mismatched:
        return Check("problem", "pairing", "\n".join(lines))
    return Check("warning" if short or not rows.scored else "ok", "pairing", "\n".join(lines))


def _check_scopes(tables: Tables, labels: Labels, settings: Settings) -> Iterator[Check]:
    if sentence := longer_leads_sentence(in_scope(tables["longer_leads"])):
        yield Check("warning", "leads", sentence)
    for lead in settings.scoring.all_leads:
        scored = in_scope(tables["scorecards"], Scope(lead))["periods"].sum()
        rows = tables["rows"][tables["rows"]["lead"] == lead]
        lines = [f"{scored:,} bands are scored.", *unscored_leads_sentences(unscored_leads(rows))]
        is_amiss = not scored or (rows["cause"] == "no_issue_time").any()
        yield Check("warning" if is_amiss else "ok", f"lead {lead}", "\n".join(lines))
    series = pd.Index(in_scope(tables["slices"]).query("dimension == 'series'")["slice"].unique())
    for name in settings.labels_in_use:
        values, given = (
            rows.reindex(index=series, columns=[name])[name].astype("str")
            for rows in (labels.of(series), labels.listed)
        )
        lines = [
            f"{values.count():,} of {len(values):,} scored series have one of {values.nunique():,} values."
        ]
        if unlabelled := list(series[values.isna()]):
            lines.append(f"Unlabelled: {listed(unlabelled)}.")
        if overruled := list(series[given.notna() & (given != values)]):
            lines.append(f"[[series]] overrules the warehouse's label for {listed(overruled)}.")
        yield Check("warning" if lines[1:] else "ok", f"label {name}", "\n".join(lines))


def _check_source(monitor: Monitor, warehouse: _InspectedWarehouse, source: Source, month: str) -> Check:
    """Pull the source into a snapshot, and say what came."""
    reader = monitor.reader_of(source)
    rows = pull_source(monitor, source, month, "doctor").digest.rows
    origin = warehouse.query(source).origin if reader is warehouse else reader
    detail = f"{count(rows, 'row')} for {month} from {origin}."
    if reader is warehouse and rows:
        by_type = defaultdict(list)
        for name in source.columns:
            by_type[warehouse.types[source.name].get(name, "absent")].append(name)
        detail += "\n" + "; ".join(f"{', '.join(names)}: {kind}" for kind, names in by_type.items())
    elif reader is warehouse and (ends := warehouse.period_range(source)):
        first, last = (end.astimezone(ZoneInfo(warehouse.timezone)) for end in (ends[0], ends[-1]))
        detail += f" Its periods run from {first:%Y-%m} to {last:%Y-%m}."
    return Check("ok" if rows else "warning", source.name, detail)


def _type_in_words(values: pa.Array, is_a_time: bool) -> str:
    kind = values.type
    if values.null_count == len(values):
        return "empty"
    if pa.types.is_timestamp(kind):
        return _ZONED if kind.tz else _LOCAL
    if pa.types.is_date(kind):
        return "date"
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if is_a_time and pa.types.is_string(kind):
        # SQLite has no other way to hold a time.
        if pc.any(pc.match_substring_regex(values, r":.*(Z|UTC|[-+][\d:]+)\s*$")).as_py():
            return _ZONED
        return _LOCAL if pc.any(pc.match_substring(values, ":")).as_py() else "date"
    return "boolean" if pa.types.is_boolean(kind) else "text"
