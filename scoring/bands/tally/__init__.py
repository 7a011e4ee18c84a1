"""The tally: sums of one batch of whole series, which add up with those of other batches.

Three small sorted frames say whose the sums are. The others refer to them by row number:

- `agents` has an agent's `name` at each lead and in each group. `agent` and `rival` number its rows.
- `agent_levels` has each such `agent` with each of its levels, scored or not. `agent_level` numbers them.
- `times` has each period's `microseconds` since 1970. `time` numbers them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from scoring.arrays.frames import Columns

Tally = dict[str, Columns]
Warn = Callable[[str], None]

HIT_KEYS = ["agent_level", "lead_time", "time"]
# Batches' rows that agree on these columns are added up. Other frames are only stacked.
ADDED_BY = {
    "hits": HIT_KEYS,
    "superseded": HIT_KEYS,
    "days": ["agent_level", "day"],
    "leads": ["agent_level", "minutes"],
    "pairwise": ["agent", "rival"],
    "questions": ["agent", "rival", "quantity"],
    "losses": ["agent", "day"],
}
# These are the same in every scope, and hold names in place of numbers.
UNSCOPED = {"presence", "labels", "unforecast"}
# No verdict needs these.
OPTIONAL = {"superseded", "pairwise", "answers", "questions", "losses", "errors", "traces", "shared_misses"}


@contextmanager
def leave_out_on_error(name: str, warn: Warn | None) -> Iterator[None]:
    """For what no verdict needs: tell `warn` of an error, and go on. Without `warn`, it is raised."""
    try:
        yield
    except Exception as error:
        if not warn:
            raise
        warn(f"Left out {name}, which could not be made: {error!r}")
