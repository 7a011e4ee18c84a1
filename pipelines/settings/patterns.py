"""Finds the names in the settings that match nothing, which are usually typos."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches

import pandas as pd

from pipelines.common.months import month_bounds
from pipelines.settings.model import Settings
from scoring.schema.own_rules import matching
from scoring.schema.sources import BANDS

_MOST_COMPARED = 1000


def describe_unmatched_patterns(settings: Settings, read: Callable[[str], pd.DataFrame]) -> Iterator[str]:
    """A sentence for each. `read` gives a table of the months that were scored."""
    rows = read("rows")
    names = {"agent": rows["agent"].unique(), "series": read("presence")["series"].dropna().unique()}
    patterns = [("agent", "[[agents]]", entry.name) for entry in settings.agents]
    patterns += [("series", "[[series]]", entry.name) for entry in settings.series]
    for channel in settings.channels:
        for kind, given in (("agent", channel.agents), ("series", channel.series)):
            patterns += [(kind, f"the channel {channel.name!r}", name) for name in given]
    # An exclusion may name events too, and one of another time may name what is long gone.
    for each in settings.scoring.exclusions if (rows["source"] == BANDS.name).all() else ():
        if any(each.overlaps(*month_bounds(month, settings.timezone)) for month in rows["month"].unique()):
            patterns.append(("series", "[[scoring.exclusions]]", each.series))
    for kind, place, pattern in dict.fromkeys(patterns):
        if pattern != "*" and len(names[kind]) and not matching(pattern, pd.Index(names[kind])).any():
            near = get_close_matches(pattern, list(names[kind][:_MOST_COMPARED]), n=1)
            hint = f" The nearest is {near[0]!r}." if near else ""
            yield f"{pattern!r} in {place} matches no {kind}.{hint}"
