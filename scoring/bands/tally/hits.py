"""How many bands were scored and covered over all series: by period, by lead, and by local day."""

import numpy as np

from scoring.arrays.codes import MICROSECONDS_PER_HOUR, NO_TIME, Coded, Flags, Floats, Ints
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.tally import HIT_KEYS
from scoring.bands.tally.forecasts import code_leads
from scoring.pairing.bands import ScoredBands
from scoring.pairing.clocks import local_times

# Each lead time's name, and the hours at which it starts. A `lead_time` is a place in `LEAD_TIMES`.
LEAD_HOURS = {"0–1h": 0, "1–6h": 1, "6–24h": 6, "1–2d": 24, "2–7d": 48, "1–2w": 168, "2–4w": 336, "4w+": 672}
LEAD_TIMES = ("not given", "after the start", *LEAD_HOURS)
NO_HITS = Columns.empty(*HIT_KEYS, "periods", "covered")
# Positions are summed as whole hundredths, so that the order of the rows cannot change a sum.
POSITION_STEPS = 100
DAYS = 32
_PEAK_SHARE = 0.1


def count_hits(bands: ScoredBands, agent_level: Ints, lead: Coded) -> Columns:
    """Count `periods` and `covered`, and those of the peaks. `agent_level` has that of each sequence."""
    peak = _at_peak(bands)
    rows = _hit_rows(bands, agent_level, lead).assign(peak_periods=peak, peak_covered=peak & bands.covered)
    return rows.sum_by(*HIT_KEYS)


def count_superseded(bands: ScoredBands, agent_level: Ints) -> Columns:
    """The hits of the bands that a later issue replaced."""
    rows = _hit_rows(bands, agent_level, code_leads(bands))
    return rows.take(np.flatnonzero(bands.superseded)).sum_by(*HIT_KEYS)


def _hit_rows(bands: ScoredBands, agent_level: Ints, lead: Coded) -> Columns:
    starts = [NO_TIME + 1, *(hours * MICROSECONDS_PER_HOUR for hours in LEAD_HOURS.values())]
    lead_time = np.searchsorted(starts, lead.values, side="right").astype(np.int8)[lead.codes]
    rows = Columns(agent_level=bands.sequences.repeat(agent_level), lead_time=lead_time)
    return rows.assign(time=bands.period.codes, periods=True, covered=bands.covered)


def _at_peak(bands: ScoredBands) -> Flags:
    """The highest tenth of each sequence's forecasts. Choosing by the actual would bias coverage down."""
    forecast = np.where(np.isneginf(bands.low), bands.high, (bands.low + bands.high) / 2)
    threshold = np.empty(len(bands.sequences))
    for sequences, matrix in bands.sequences.rectangles(forecast):
        place = int(matrix.shape[1] * (1 - _PEAK_SHARE))
        threshold[sequences] = np.partition(matrix, place)[:, place]
    # A flat forecast has no peak.
    threshold = np.maximum(threshold, np.nextafter(bands.sequences.min(forecast), np.inf))
    return forecast >= bands.sequences.repeat(threshold)


def count_leads(bands: ScoredBands, agent_level: Ints, lead: Coded) -> Columns:
    """Count rows by `agent_level` and lead in `minutes`. From two hours on, leads are rounded to the hour."""
    # Neighbours mostly have the same lead, and are counted at once.
    runs = bands.sequences.split_by(lead.codes)
    leads = lead.values[lead.codes[runs.starts]]
    hours = leads / MICROSECONDS_PER_HOUR
    minutes = np.where(abs(hours) < 2, np.round(60 * hours), 60 * np.round(hours)).astype(np.int64)
    counts = Columns(agent_level=agent_level[bands.sequences.holding(runs.starts)], minutes=minutes)
    return counts.assign(count=runs.lengths).take(leads != NO_TIME).sum_by("agent_level", "minutes")


def typical_leads(leads: Columns, agent_levels: int) -> Floats:
    """For each `agent_level`, the median of `count_leads` in hours: the shorter of two middle ones."""
    each, running = Segments.of(leads["agent_level"]), np.cumsum(leads["count"])
    middle = np.searchsorted(running, (running - leads["count"])[each.starts] + each.sum(leads["count"]) / 2)
    hours = np.full(agent_levels, np.nan)
    hours[leads["agent_level"][middle]] = leads["minutes"][middle] / 60
    return hours


def count_days(bands: ScoredBands, agent_level: Ints, timezone: str) -> tuple[Segments, Columns]:
    """Each sequence's days of the month, and their misses, which is what the daily watch keeps."""
    of_periods = local_times(bands.period.values, timezone).day
    day = of_periods.to_numpy(np.int8, na_value=0)[bands.period.codes]
    days = bands.sequences.split_by(day)
    under = days.sum(bands.under_provisioned)
    return days, Columns(
        agent_level=agent_level[bands.sequences.holding(days.starts)],
        day=day[days.starts],
        periods=days.lengths,
        under_provisioned=under,
        over_provisioned=days.lengths - days.sum(bands.covered) - under,
        position=days.sum(np.rint(POSITION_STEPS * band_position(bands.low, bands.high, bands.actual))),
    )


@np.errstate(all="ignore")
def band_position(low: Floats, high: Floats, actual: Floats) -> Floats:
    """Where each actual lies: −1 at or below the band, 1 at or above it. An upper bound starts at 0."""
    if (unbounded := low == -np.inf).any():
        low = np.where(unbounded, high - np.abs(high), low)
    position = (2 * actual - low - high) / (high - low)
    position[np.isnan(position)] = 0
    return position.clip(-1, 1, out=position)
