"""Rows of the `gaps` table, and what they say in words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from pipelines.common.wording import listed, short_name

_WHAT = {
    "no_bands": "No bands",
    "few_bands": "Under half the usual bands",
    "no_demand": "No demand",
    "few_demand": "Under half the usual demand",
    "no_rows": "Neither bands nor demand",
    "frozen": "Demand stood at one value",
    "retired": "No longer forecast",
}
_MOST_SENTENCES = 4


@dataclass
class Gap:
    """Its times are in the configured zone. `until` is None if the series has not come back."""

    agent: str
    series: str
    kind: str
    since: datetime
    until: datetime | None

    @property
    def is_stop(self) -> bool:
        """The agent is at fault."""
        return self.kind in ("no_bands", "few_bands")

    @property
    def is_data_fault(self) -> bool:
        return not self.is_stop and self.kind != "retired"

    @property
    def what(self) -> str:
        """Such as `No demand since 2026-11-17`."""
        span = (
            f"from {self.since:%Y-%m-%d} to {self.until:%Y-%m-%d}"
            if self.until
            else f"since {self.since:%Y-%m-%d}"
        )
        return f"{_WHAT[self.kind]} {span}"


def gap_sentences(gaps: Iterable[Gap], with_agents: bool = False) -> list[str]:
    """Gaps that are alike share a sentence. The widest come first."""
    alike = defaultdict(list)
    for gap in gaps:
        alike[gap.what].append(gap)
    sentences = []
    for what, same in sorted(alike.items(), key=lambda pair: -len(pair[1]))[:_MOST_SENTENCES]:
        whose = f", forecast by {_names(gap.agent for gap in same)}" if with_agents else ""
        sentences.append(f"{what} for {_names(gap.series for gap in same)}{whose}.")
    return sentences + (["There are other gaps too."] if len(alike) > _MOST_SENTENCES else [])


def _names(names: Iterable[str]) -> str:
    return listed([short_name(name) for name in sorted(set(names))], 5)
