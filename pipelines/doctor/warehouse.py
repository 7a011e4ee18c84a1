"""For `doctor`: reads a month as a run would, and says what it finds."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.database import describe_url
from pipelines.common.errors import BandwatchError
from pipelines.doctor.matching import Actuals, Matches, collect_actuals, likely_causes, match_bands
from pipelines.settings.model import Settings
from pipelines.warehouse.reader import Warehouse
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, Source

Status = Literal["ok", "warning", "problem"]
_ZONED, _LOCAL = "time with offset", "time without offset"


class Check(NamedTuple):
    status: Status
    subject: str
    detail: str


class _WatchedWarehouse(Warehouse):
    """Notes each source's types, size and failure while it is read, so that one pass serves every check."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.warehouse, settings.timezone)
        self.types: dict[str, dict[str, str]] = {}
        self.rows: Counter[str] = Counter()
        self.failures: dict[str, str] = {}

    def read_unconverted(self, source: Source, month: str) -> Iterator[pa.RecordBatch]:
        types = self.types.setdefault(source.name, {})
        for batch in super().read_unconverted(source, month):
            for name in batch.schema.names:
                if types.get(name, "empty") == "empty":
                    types[name] = _type_in_words(batch[name], source.columns[name] == "time")
            yield batch

    def watch(self, source: Source, month: str) -> Iterator[pa.Table]:
        try:
            for chunk in self.read_month(source, month):
                self.rows[source.name] += len(chunk)
                yield chunk
        except BandwatchError as error:
            self.failures[source.name] = str(error)


def check_warehouse(settings: Settings, month: str) -> Iterator[Check]:
    warehouse = _WatchedWarehouse(settings)
    try:
        sources = warehouse.sources_in_use()
    except BandwatchError as error:
        yield Check("problem", "warehouse", str(error))
        return
    yield Check("ok", "warehouse", describe_url(settings.warehouse.url))
    limit = settings.alerts.max_unscorable_pct
    if BANDS in sources:
        yield from _check_bands(warehouse, month, limit)
    if PROBABILITIES in sources:
        yield from _check_probabilities(warehouse, month, limit)
    if not warehouse.failures and not warehouse.rows[BANDS.name] + warehouse.rows[PROBABILITIES.name]:
        detail = f"{month} has no forecasts to score. Load some, or check another month with --month."
        yield Check("problem", "month", detail)


def _check_bands(warehouse: _WatchedWarehouse, month: str, limit: float) -> Iterator[Check]:
    actuals = collect_actuals(warehouse.watch(DEMAND, month))
    matches = match_bands(warehouse.watch(BANDS, month), actuals)
    yield from _describe(warehouse, month, BANDS, DEMAND)
    if matches is None or warehouse.failures:
        return
    periods = {warehouse.types[source.name].get("period") for source in (BANDS, DEMAND)}
    if periods == {_ZONED, _LOCAL}:
        # Hourly periods that are whole hours out still all find an actual, so no count would show it.
        detail = f"Only one side's periods have an offset. Make sure the other's are in {warehouse.timezone}."
        yield Check("warning", "time zone", detail)
    targets = matches.sample["target_pct"]
    if len(fractions := targets[targets.between(0, 1, inclusive="right")]):
        detail = f"target_pct is in percent: {fractions.iloc[0]:g} is invalid. Multiply it by 100."
        yield Check("problem", "levels", detail)
    yield _judge_matches(matches, actuals, warehouse.timezone, limit)


def _judge_matches(matches: Matches, actuals: Actuals, timezone: str, limit: float) -> Check:
    counts = matches.counts
    bands, matched = int(counts["bands"].sum()), int(counts["matched"].sum())
    lines = [f"{_share(matched, bands)} bands find an actual."]
    short = counts.index[_too_few(counts["matched"], counts["bands"], limit)]
    if short.empty:
        return Check("ok", "pairing", lines[0])
    if len(short) < len(counts):
        more = f" and {len(short) - 3} more" if len(short) > 3 else ""
        lines.append(f"Too few do for {', '.join(map(repr, short[:3]))}{more}.")
    sample = matches.sample[matches.sample["agent"].isin(short)]
    if not sample["matched"].all():
        lines += likely_causes(sample, actuals, timezone)
    return Check("problem" if _too_few(matched, bands, limit) else "warning", "pairing", "\n".join(lines))


def _check_probabilities(warehouse: _WatchedWarehouse, month: str, limit: float) -> Iterator[Check]:
    known = [chunk.drop_null()["event"].combine_chunks() for chunk in warehouse.watch(OUTCOMES, month)]
    events = pa.chunked_array(known, pa.string())
    matched, example = 0, None
    for chunk in warehouse.watch(PROBABILITIES, month):
        missed = chunk["event"].filter(pc.invert(pc.is_in(chunk["event"], events)))
        matched += len(chunk) - len(missed)
        example = missed[0].as_py() if len(missed) else example
    if PROBABILITIES.name in warehouse.failures:
        # The outcomes are found through the probabilities, so they failed for the same reason.
        yield from _describe(warehouse, month, PROBABILITIES)
        return
    yield from _describe(warehouse, month, PROBABILITIES, OUTCOMES)
    if (total := warehouse.rows[PROBABILITIES.name]) and OUTCOMES.name not in warehouse.failures:
        detail = f"{_share(matched, total)} probabilities find an outcome."
        if _too_few(matched, total, limit):
            detail += f" {example!r} has none. Load the outcomes, with events spelled exactly as forecast."
            yield Check("problem", "pairing", detail)
        else:
            yield Check("ok", "pairing", detail)


def _describe(warehouse: _WatchedWarehouse, month: str, *sources: Source) -> Iterator[Check]:
    for source in sources:
        if source.name in warehouse.failures:
            yield Check("problem", source.name, warehouse.failures[source.name])
            continue
        rows = warehouse.rows[source.name]
        detail = (
            f"{rows:,} {'row' if rows == 1 else 'rows'} for {month} from {warehouse.query(source).origin}."
        )
        if rows:
            by_type: dict[str, list[str]] = {}
            for name in source.columns:
                by_type.setdefault(warehouse.types[source.name].get(name, "absent"), []).append(name)
            detail += "\n" + "; ".join(f"{', '.join(names)}: {kind}" for kind, names in by_type.items())
        elif ends := warehouse.period_range(source):
            first, last = (end.astimezone(ZoneInfo(warehouse.timezone)) for end in (ends[0], ends[-1]))
            detail += f" Its periods run from {first:%Y-%m} to {last:%Y-%m}."
        yield Check("ok" if rows else "warning", source.name, detail)


def _too_few(matched: int, total: int, limit: float) -> bool:
    return 100 * (total - matched) > limit * total


def _share(part: int, total: int) -> str:
    # Rounded down, so that 100% means all.
    return f"{part:,} of {total:,} ({1000 * part // total / 10:g}%)"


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
