"""Where the bands fail: coverage by series, lead time, hour of day and forecast peak, and the hot spots."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, Key, code_rows, combine, compact, totals
from scoring.arrays.segments import Segments
from scoring.bands.tally.leads import LEAD_TIMES
from scoring.formulas.coverage_bounds import Sample, measure_sample
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL

_FALSE_DISCOVERY_RATE = 0.05
_MOST_BORROWED_TERMS = 16
# The chance that any series of an honest agent fails clearly in a month, at whatever level and lead.
_CLEAR_FAILURE_ALPHA = 0.01
_HOURS = [f"{hour:02d}:00" for hour in range(24)]
_SAMPLE = [field.name for field in fields(Sample)]


def slices_table(
    agent_levels: pd.DataFrame, series: pd.DataFrame, hits: pd.DataFrame, timezone: str
) -> pd.DataFrame:
    """The `slices` table: each level's coverage and its bounds by series, lead time, hour and peak.

    Args:
        agent_levels: Each agent with each of its levels, its `tolerance_pct` and its `lead_count`.
        series: The sums by `agent_level` and series.
        hits: The counts by `agent_level`, lead time and period.
        timezone: Whose hours are meant.
    """

    def sliced(dimension: str, names: list[str], place: Ints, periods: Ints, covered: Ints) -> pd.DataFrame:
        """The arguments have an entry per row of `hits`. `place` is that of its slice among the `names`."""
        # An hour has few of the periods, so numbering these pairs first keeps the key small.
        when = compact(combine(Key(place, len(names)), period))
        step = compact(combine(agent_level, when))
        periods, covered = (totals(step, counts).astype(np.int64) for counts in (periods, covered))
        filled = periods > 0
        whose, times = np.divmod(step.values[filled], max(len(when.values), 1))
        whose *= len(names)
        whose += (when.values // max(period.size, 1))[times]
        sequences = Segments.of(whose)
        sample = measure_sample(sequences, periods[filled], covered[filled])
        rows, places = np.divmod(whose[sequences.starts], len(names))
        named = {"agent_level": rows, "dimension": dimension, "slice": np.array(names)[places]}
        return pd.DataFrame(named | vars(sample))

    agent_level = Key(hits["agent_level"].to_numpy(), len(agent_levels))
    times = pd.to_datetime(hits["period"].cat.categories, unit="us", utc=True).tz_convert(timezone)
    period = Key(hits["period"].array.codes, len(times))
    counts, peaks = (
        [hits[part + name].to_numpy() for name in ("periods", "covered")] for part in ("", "peak_")
    )
    first = np.zeros(len(hits), np.int8)
    parts = [
        sliced("lead_time", list(LEAD_TIMES), hits["lead_time"].to_numpy(), *counts),
        sliced("hour", _HOURS, times.hour.to_numpy(np.int8)[period.numbers], *counts),
        sliced("peak", ["peak"], first, *peaks),
        sliced("peak", ["off-peak"], first, counts[0] - peaks[0], counts[1] - peaks[1]),
    ]
    of_series = series.assign(dimension="series", slice=series["series"])
    slices = pd.concat([of_series, pd.concat(parts)], ignore_index=True)
    slices = slices.sort_values("agent_level", kind="stable", ignore_index=True)
    slices[agent_levels.columns] = agent_levels.take(slices["agent_level"]).set_axis(slices.index)
    sample = Sample(*(slices[name].to_numpy() for name in _SAMPLE))
    slices["coverage_lower"], slices["coverage_upper"] = sample.bounds()
    slices["coverage_pct"] = whole_coverage_pct(sample.periods, sample.covered)
    siblings = code_rows(slices, ["agent_level", "dimension"])
    pooled = _pooled(sample, siblings)
    slices["hot_spot"] = _hot_spots(slices, pooled, siblings)
    slices["clear_failure"] = _clear_failures(slices, pooled)
    return slices[~_lone_hours(slices)]


def _lone_hours(slices: pd.DataFrame) -> pd.Series:
    """The `hour` slices that are their level's only one, as with daily periods, and so repeat its total."""
    return (slices["dimension"] == "hour") & ~slices.duplicated([*AGENT_LEVEL, "dimension"], keep=False)


def _pooled(sample: Sample, siblings: Coded) -> Sample:
    """One slice alone estimates its dependence poorly. Taking it to be no less than its siblings' average
    guards against a lucky low estimate, and so earns it more degrees of freedom.
    """
    measured = np.isfinite(sample.terms)
    average = totals(siblings, sample.design_effect * measured) / np.maximum(totals(siblings, measured), 1)
    others_terms = totals(siblings, np.where(measured, sample.terms, 0))[siblings.codes] - sample.terms
    return replace(
        sample,
        design_effect=np.maximum(sample.design_effect, average[siblings.codes]),
        terms=sample.terms + np.clip(others_terms, 0, _MOST_BORROWED_TERMS),
    )


def _hot_spots(slices: pd.DataFrame, sample: Sample, siblings: Coded) -> Flags:
    """Slices that fall short by enough to matter, and by more than chance among all the agent's slices."""
    target, tolerance_pct = slices["target_pct"].to_numpy(), slices["tolerance_pct"].to_numpy()
    overconfident = verdicts(sample.periods, sample.covered, target, tolerance_pct) == "overconfident"
    twice_the_misses = 100 * (sample.periods - sample.covered) >= 2 * sample.periods * (100 - target)
    # A slice that is the whole of its level says nothing about where.
    is_a_part = totals(siblings)[siblings.codes] > 1
    chance = np.where(is_a_part, sample.chance_if_honest(target / 100), np.nan)
    return (overconfident | twice_the_misses) & _discoveries(slices["agent"], chance)


def _clear_failures(slices: pd.DataFrame, sample: Sample) -> Flags:
    """Hot series that are surely under even the promise less the tolerance.

    All of an agent's series, levels and leads share one error rate, by Bonferroni's rule.
    """
    is_series = slices["dimension"] == "series"
    tests = is_series.groupby(slices["agent"]).transform("sum").mul(1 + slices["lead_count"]).to_numpy()
    clear = (slices["hot_spot"] & is_series).to_numpy(copy=True)
    least = np.maximum((slices["target_pct"] - slices["tolerance_pct"]).to_numpy()[clear], 0) / 100
    chance = Sample(*(column[clear] for column in vars(sample).values())).chance_if_honest(least)
    clear[clear] = chance <= _CLEAR_FAILURE_ALPHA / tests[clear]
    return clear


def _discoveries(agent: pd.Series, chance: Floats) -> Flags:
    """Benjamini and Hochberg's (1995) step-up rule, for each agent by itself."""
    chances = pd.Series(chance, index=agent.index)
    by_agent = chances.groupby(agent)
    allowed = _FALSE_DISCOVERY_RATE * by_agent.rank(method="max") / by_agent.transform("count")
    return (chances <= chances.where(chances <= allowed).groupby(agent).transform("max")).to_numpy()
