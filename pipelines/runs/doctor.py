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

from pipelines.common.database import describe_url
from pipelines.common.errors import BandwatchError
from pipelines.common.months import month_bounds
from pipelines.common.wording import count, listed
from pipelines.inputs.snapshots.batches import Plan, finish_month
from pipelines.review.figures.leads import longer_leads_sentence, unscored_leads, unscored_leads_sentences
from pipelines.review.figures.results import RowCount, typed
from pipelines.review.figures.rows import Rows, tallied
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import pull_source, tally_month
from pipelines.settings.model import Settings
from pipelines.settings.patterns import describe_unmatched_patterns
from pipelines.store.reviews import describe_missing_tables
from scoring.pairing.timelines import on_the_calendar
from scoring.schema.labels import Labels
from scoring.schema.own_rules import resolve_rules
from scoring.schema.periods import HOUR, length_name
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope, in_scope
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source
from scoring.schema.tables import Tables

Status = Literal["ok", "warning", "problem"]
_ZONED, _LOCAL = "time with offset", "time without offset"
_TYPES = {("int", "uint", "float", "double", "decimal"): "number", ("date",): "date", ("bool",): "boolean"}
_WHAT_PAIRS = {BANDS.name: "bands find an actual", PROBABILITIES.name: "probabilities find an outcome"}
_MOST_NOTES, _MOST_AGENTS = 3, 20
_MISMATCHES = ("period_length", "unknown_length", "month_ends", "wrong_scale")


class Check(NamedTuple):
    status: Status
    subject: str
    detail: str


def check_set_up(settings: Settings, settings_file: Path | None, month: str) -> Iterator[Check]:
    yield Check("ok", "settings", str(settings_file or "no file; defaults and environment"))
    start, end = (edge.isoformat(" ", "minutes") for edge in month_bounds(month, settings.timezone))
    yield Check("ok", "time zone", f"{settings.timezone}, so {month} runs from {start} to {end}.")
    if settings.start_month and month < settings.start_month:
        yield Check("warning", "month", f"{month} is before start_month. Lower that setting to run it.")
    try:
        with TemporaryDirectory() as folder:
            yield from _check_month(Monitor(settings.with_stores_in(Path(folder))), month)
    except BandwatchError as error:
        yield Check("problem", "warehouse", str(error))
    try:
        yield Check("ok", "results", (store := Monitor(settings).store).describe())
        for note in describe_missing_tables(store, [month], with_history=True):
            yield Check("warning", "results", note)
    except BandwatchError as error:
        yield Check("problem", "results", str(error))
    when = f"each day at {settings.watch.hour:02d}:00" if settings.watch.enabled else "only on request"
    yield Check("ok", "watch", f"The month so far is read {when}.")
    if names := ", ".join(f"{channel.name} ({channel.kind})" for channel in settings.channels):
        yield Check("ok", "channels", f"{names}. Nothing was sent.")
    else:
        yield Check(
            "warning", "channels", "No channel is configured, so alerts reach nobody. Add [[channels]]."
        )


def _check_month(monitor: Monitor, month: str) -> Iterator[Check]:
    """Pull each source, and score the month from what came."""
    settings, in_use, snapshots = monitor.settings, monitor.warehouse.sources_in_use(), {}
    yield Check("ok", "warehouse", describe_url(settings.warehouse.url))
    types: dict[str, dict[str, str]] = defaultdict(dict)
    # The outcomes are found through the probabilities, so they would fail for the same reason.
    for source in (one for one in SOURCES.values() if one != OUTCOMES or PROBABILITIES.name in snapshots):
        try:
            snapshot = snapshots[source.name] = pull_source(monitor, source, month, "doctor")
            if source in in_use:
                yield _check_source(monitor, source, month, snapshot.digest.rows, types[source.name])
        except BandwatchError as error:
            yield Check("problem", source.name, str(error))
    if len(snapshots) < len(SOURCES):
        return
    plan = Plan(month, snapshots, settings.timezone, settings.scoring, monitor.labels(month))
    tables = finish_month(monitor.snapshots, plan, [tally_month(monitor, plan)])
    if {types[source.name].get("period") for source in (BANDS, DEMAND)} == {_ZONED, _LOCAL}:
        # Hourly periods that are whole hours out still all find an actual, so no count would show it.
        advice = f"Make sure the other's are in {monitor.warehouse.timezone}."
        yield Check("warning", "time zone", f"Only one side's periods have an offset. {advice}")
    if not (counts := typed(RowCount, in_scope(tables["rows"]))):
        yield Check("problem", "month", f"{month} has no forecasts to score. Load some, or give --month.")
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
    reasons = {"Not scored": rows.lost_by_reason, "Set aside": rows.set_aside_by_reason}
    lines = [" ".join([line, *(f"{opening}: {tallied(some)}." for opening, some in reasons.items() if some)])]
    agents = {agent: Rows(list(own)) for agent, own in groupby(counts, lambda row: row.agent)}
    short = [agent for agent, own in agents.items() if own.lost_over(limit_pct)]
    if 0 < len(short) < len(agents):
        lines.append(f"Too few do for {listed([repr(agent) for agent in short])}.")
    concerned = (row for row in rows.counts if row.agent in short or row in rows.mismatched)
    notes = dict.fromkeys(row.note for row in concerned if row.note and row.reason != "scored")
    status: Status = "warning" if short or not rows.scored else "ok"
    status = "problem" if rows.lost_over(limit_pct) or rows.mismatched else status
    return Check(status, "pairing", "\n".join([*lines, *list(notes)[:_MOST_NOTES]]))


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
    labelled, loaded = labels.of(series), labels.listed.reindex(series)
    for name in settings.labels_in_use:
        values, given = (rows.reindex(columns=[name])[name].astype("str") for rows in (labelled, loaded))
        lines = [f"{values.count():,} of {len(series):,} series have one of {values.nunique():,} values."]
        if unlabelled := list(series[values.isna()]):
            lines.append(f"Unlabelled: {listed(unlabelled)}.")
        if overruled := list(series[given.notna() & (given != values)]):
            lines.append(f"[[series]] overrules the warehouse's label for {listed(overruled)}.")
        yield Check("warning" if lines[1:] else "ok", f"label {name}", "\n".join(lines))


def _check_source(monitor: Monitor, source: Source, month: str, rows: int, types: dict[str, str]) -> Check:
    """Say what came. `types` is filled with those of the warehouse's columns, as its first rows show them."""
    reader, warehouse = monitor.reader_of(source), monitor.warehouse
    query = warehouse.query(source, month)
    detail = f"{count(rows, 'row')} for {month} from {query.origin if reader is warehouse else reader}."
    if reader is warehouse and rows:
        first = next(filter(len, warehouse.read_unconverted(query)))
        types |= {name: _type_in_words(first, name, kind) for name, kind in source.columns.items()}
        by_type = {kind: [name for name in types if types[name] == kind] for kind in types.values()}
        detail += "\n" + "; ".join(f"{', '.join(names)}: {kind}" for kind, names in by_type.items())
    elif reader is warehouse and (ends := warehouse.period_range(source)):
        since, until = (end.astimezone(ZoneInfo(warehouse.timezone)) for end in (ends[0], ends[-1]))
        detail += f" Its periods run from {since:%Y-%m} to {until:%Y-%m}."
    return Check("ok" if rows else "warning", source.name, detail)


def _type_in_words(rows: pa.RecordBatch, name: str, declared: str) -> str:
    if name not in rows.schema.names:
        return "absent"
    if not len(values := rows[name].drop_null()):
        return "empty"
    if pa.types.is_timestamp(kind := values.type):
        return _ZONED if kind.tz else _LOCAL
    if declared == "time" and pa.types.is_string(kind):
        # SQLite has no other way to hold a time.
        forms = {r":.*(?:Z|UTC|[-+][\d:]+)\s*$": _ZONED, ":": _LOCAL}
        return next((forms[one] for one in forms if values.to_pandas().str.contains(one).any()), "date")
    return next((words for start, words in _TYPES.items() if str(kind).startswith(start)), "text")
