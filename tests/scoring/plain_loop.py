"""The row rules and scores written the slow and obvious way, to check the vectorised scorer against."""

import math
from collections import Counter, defaultdict
from statistics import fmean, geometric_mean


def level(band):
    return band["target_pct"], (100 - band["target_pct"]) / 2 if band["below_pct"] is None else band[
        "below_pct"
    ]


def subject(band):
    return band["agent"], band["series"], band["period"], level(band)


def key(band):
    return *subject(band), band["issued_at"]


def age(time):
    return -math.inf if time is None else time


def newest_actuals(band, demand):
    rows = [row for row in demand if (row["series"], row["period"]) == (band["series"], band["period"])]
    newest = max((age(row["recorded_at"]) for row in rows), default=None)
    return {row["actual"] for row in rows if age(row["recorded_at"]) == newest} - {None, math.inf}


def with_low(band):
    """An upper bound's low does not count, unless it is above the high."""
    inverted = None not in (band["low"], band["high"]) and band["low"] > band["high"]
    return {**band, "low": -math.inf} if level(band)[1] == 0 and not inverted else band


def sift(bands, demand, forecasts, allow_late):
    """The counts by agent and reason, and the scored bands with their actuals. Times are day numbers."""
    counts, left = Counter(), [with_low(band) for band in bands]

    def set_aside(reason, test):
        nonlocal left
        chosen = [test(band, place) for place, band in enumerate(left)]
        counts.update((band["agent"], reason) for band, out in zip(left, chosen, strict=True) if out)
        left = [band for band, out in zip(left, chosen, strict=True) if not out]

    def whole(band):
        return key(band), band["low"], band["high"], band["point"]

    set_aside(
        "invalid", lambda b, _: None in (b["low"], b["high"]) or b["low"] > b["high"] or b["target_pct"] <= 1
    )
    set_aside("duplicate", lambda b, place: whole(b) in map(whole, left[:place]))
    set_aside(
        "conflicting", lambda b, _: [*map(key, left)].count(key(b)) > 1 or len(newest_actuals(b, demand)) > 1
    )
    set_aside("late", lambda b, _: not allow_late and age(b["issued_at"]) > b["period"])
    if forecasts == "latest":
        set_aside(
            "superseded",
            lambda b, _: any(
                subject(o) == subject(b) and age(o["issued_at"]) > age(b["issued_at"]) for o in left
            ),
        )
    set_aside("no_actual", lambda b, _: not newest_actuals(b, demand))
    counts.update((band["agent"], "scored") for band in left)
    return counts, [{**band, "actual": newest_actuals(band, demand).pop()} for band in left]


def grouped(bands, by):
    groups = defaultdict(list)
    for band in bands:
        groups[by(band)].append(band)
    return groups


def point_of(bands):
    points = [band["point"] for band in bands if band["point"] is not None]
    return points or None


def wis(bands, points):
    actual, quantiles = bands[0]["actual"], []
    for band in bands:
        target, below = level(band)
        quantiles += [(below / 100, band["low"])] * (below > 0) + [((below + target) / 100, band["high"])]
    losses = [max(share * (actual - value), (share - 1) * (actual - value)) for share, value in quantiles]
    return 2 * fmean(losses + ([fmean(abs(actual - point) for point in points) / 2] if points else []))


def answers(scored, forecasts):
    """Each agent's bands, by what they forecast."""
    question = lambda b: (b["series"], b["period"], b["issued_at"] if forecasts == "all" else None)  # noqa: E731
    return {agent: grouped(own, question) for agent, own in grouped(scored, lambda b: b["agent"]).items()}


def relative_skill(own, everyone):
    def total(ours, theirs):
        scores = []
        for question in ours.keys() & theirs.keys():
            shared = [band for band in ours[question] if level(band) in map(level, theirs[question])]
            if shared:
                scores.append(wis(shared, point_of(theirs[question]) and point_of(ours[question])))
        return sum(scores)

    return geometric_mean([total(own, other) / total(other, own) for other in everyone if total(own, other)])
