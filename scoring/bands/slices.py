"""Where the bands fail: coverage by series, lead time, hour of day and forecast peak, and at longer leads."""

from dataclasses import fields, replace

import numpy as np

from scoring.arrays.codes import Coded, Flags, Floats, Ints, extremes, group_totals, totals
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.scorecards import evidence
from scoring.bands.tally import HIT_KEYS
from scoring.bands.tally.hits import LEAD_HOURS, LEAD_TIMES, NO_HITS
from scoring.formulas.coverage_bounds import Sample, measure_sample
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL

_FALSE_DISCOVERY_RATE = 0.05
_MOST_BORROWED_TERMS = 16
# The chance that any series of an honest agent fails clearly in a month, at whatever level and lead.
_CLEAR_FAILURE_ALPHA = 0.01
_LONGER_LEADS_ALPHA = 0.05
_HOURS = [f"{hour:02d}:00" for hour in range(24)]
_SERIES, _LEAD_TIME, _HOUR, _PEAK = range(4)
_DIMENSIONS = np.array(["series", "lead_time", "hour", "peak"], object)


def slices_table(agent_levels: Columns, series: Columns, hits: Columns, hours: Ints) -> Columns:
    """The `slices` table: each level's coverage and its bounds by series, lead time, hour and peak.

    Args:
        agent_levels: Each with its `tolerance_pct` and `lead_count`, and whether it is `of_all_series`.
        hours: The local hour of each of the tally's `times`.
    """
    peaks = hits.assign(periods=hits["peak_periods"], covered=hits["peak_covered"])
    rest = hits.assign(periods=hits["periods"] - peaks["periods"], covered=hits["covered"] - peaks["covered"])
    parts, only = [series.assign(dimension=_SERIES, slice=series["series"])], np.zeros(hits.size, np.int8)
    for dimension, names, place, counts in (
        (_LEAD_TIME, LEAD_TIMES, hits["lead_time"], hits),
        (_HOUR, _HOURS, hours[hits["time"]], hits),
        (_PEAK, ["peak"], only, peaks),
        (_PEAK, ["off-peak"], only, rest),
    ):
        part = _measure_slices(counts, place)
        parts.append(part.assign(dimension=dimension, slice=np.array(names, object)[part.pop("place")]))
    slices = Columns.stack(parts).sort_by("agent_level")
    slices |= agent_levels.take(slices["agent_level"])
    sample, siblings = _sample_of(slices), slices.group("agent_level", "dimension")
    pooled, is_a_part = _pooled(sample, siblings), group_totals(siblings) > 1
    slices["hot_spot"] = _hot_spots(slices, pooled, is_a_part)
    # A level's only hour, as with daily periods, would repeat its total.
    is_told = is_a_part | (slices["dimension"] != _HOUR)
    return slices.assign(
        dimension=_DIMENSIONS[slices["dimension"]],
        coverage_pct=whole_coverage_pct(sample.periods, sample.covered),
        coverage_lower=sample.lower(),
        coverage_upper=sample.upper(),
        # A series is judged once at each lead, among all the agent's series.
        clear_failure=np.where(slices["of_all_series"], _clear_failures(slices, pooled), np.nan),
    ).take(is_told)


def longer_leads_table(agent_levels: Columns, hits: list[Columns], cards: Columns) -> Columns:
    """The lead times beyond the typical one that are overconfident, and cover less than the scorecard does
    by more than the tolerance. For the `evidence`, an agent's longer leads and levels share the error rate.

    Args:
        hits: The counts of the scored bands and of the superseded ones.
    """
    cards = cards.take(cards.find(agent_levels, AGENT_LEVEL))
    starts = np.array([LEAD_HOURS.get(name, np.nan) for name in LEAD_TIMES])
    # With an agent's `leads`, its longer leads are scored.
    typical = np.where(cards["lead_count"] == 0, cards["typical_lead_hours"], np.nan)
    longer = [part.take(starts[part["lead_time"]] > typical[part["agent_level"]]) for part in hits]
    issues = Columns.of(Columns.stack([NO_HITS, *longer]), [*HIT_KEYS, "periods", "covered"])
    found = _measure_slices(issues, issues["lead_time"])
    scored, sample = cards.take(found["agent_level"]), _sample_of(found)
    target, coverage = scored["target_pct"], whole_coverage_pct(sample.periods, sample.covered)
    verdict = verdicts(sample.periods, sample.covered, target, scored["tolerance_pct"])
    alpha = _LONGER_LEADS_ALPHA / np.bincount(scored["agent"])[scored["agent"]]
    suggested = [f"{hours / 24:g}d" if hours >= 24 else f"{hours:g}h" for hours in starts]
    return scored.assign(
        **found,
        lead_time=np.array(LEAD_TIMES)[found["place"]],
        suggested_lead=np.array(suggested)[found["place"]],
        coverage_pct=coverage,
        evidence=evidence(verdict, sample.lower(alpha), sample.upper(alpha), target),
    ).take((verdict == "overconfident") & (coverage < scored["coverage_pct"] - scored["tolerance_pct"]))


def _measure_slices(hits: Columns, place: Ints) -> Columns:
    """The sample of each `agent_level` and `place`, which says what slice each of the hits is in."""
    # An hour has few of the times, so numbering these pairs first keeps the key small.
    when = Columns(place=place, time=hits["time"]).group("place", "time")
    steps = Columns.of(hits, ["agent_level", "periods", "covered"]).assign(when=when.codes)
    steps = steps.sum_by("agent_level", "when")
    steps = steps.assign(place=place[when.values][steps.pop("when")]).take(steps["periods"] > 0)
    each = Segments.of(steps["agent_level"]).split_by(steps["place"])
    return steps.take(each.starts).assign(**vars(measure_sample(each, steps["periods"], steps["covered"])))


def _sample_of(slices: Columns) -> Sample:
    return Sample(*(slices[field.name] for field in fields(Sample)))


def _pooled(sample: Sample, siblings: Coded) -> Sample:
    """One slice alone estimates its dependence poorly. Taking it to be no less than its siblings' average
    guards against a lucky low estimate, and so earns it more degrees of freedom.
    """
    measured = np.isfinite(sample.terms)
    average = totals(siblings, sample.design_effect * measured) / np.maximum(totals(siblings, measured), 1)
    others_terms = group_totals(siblings, np.where(measured, sample.terms, 0)) - sample.terms
    terms = sample.terms + np.clip(others_terms, 0, _MOST_BORROWED_TERMS)
    design_effect = np.maximum(sample.design_effect, average[siblings.codes])
    return replace(sample, design_effect=design_effect, terms=terms)


def _hot_spots(slices: Columns, sample: Sample, is_a_part: Flags) -> Flags:
    """Slices that fall short by enough to matter, and by more than chance among all the agent's slices."""
    target, tolerance_pct = slices.pick("target_pct", "tolerance_pct")
    overconfident = verdicts(sample.periods, sample.covered, target, tolerance_pct) == "overconfident"
    twice_the_misses = 100 * (sample.periods - sample.covered) >= 2 * sample.periods * (100 - target)
    # A slice that is the whole of its level says nothing about where.
    chance = np.where(is_a_part, sample.chance_if_honest(target / 100), np.nan)
    return (overconfident | twice_the_misses) & _discoveries(slices.group("agent"), chance)


def _discoveries(agent: Coded, chance: Floats) -> Flags:
    """Benjamini and Hochberg's (1995) step-up rule, for each agent by itself."""
    order, rank = np.lexsort((chance, agent.codes)), np.empty(len(chance))
    rank[order] = 1 + Segments.of(agent.codes[order]).positions()
    passes = chance <= _FALSE_DISCOVERY_RATE * rank / group_totals(agent, ~np.isnan(chance))
    return chance <= extremes(np.fmax, agent.take(passes), chance[passes])[agent.codes]


def _clear_failures(slices: Columns, sample: Sample) -> Flags:
    """Hot series that are surely under even the promise less the tolerance.

    All of an agent's series, levels and leads share one error rate, by Bonferroni's rule.
    """
    is_series = slices["dimension"] == _SERIES
    tests = np.bincount(slices["agent"], is_series)[slices["agent"]] * (1 + slices["lead_count"])
    clear = slices["hot_spot"] & is_series
    least = np.maximum(slices["target_pct"] - slices["tolerance_pct"], 0)[clear] / 100
    chance = sample.take(clear).chance_if_honest(least)
    clear[clear] = chance <= _CLEAR_FAILURE_ALPHA / tests[clear]
    return clear
