"""Whose the series in a finding are: their labels, their owner, and the channels that take them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from pipelines.common.alert import MOST_NOTES, SeriesNote
from pipelines.settings.alerts import agent_settings
from pipelines.settings.model import Settings
from scoring.schema.own_rules import first_matches, series_setting


class Owners:
    """`labels` is that table. A series that has gone keeps the labels of the last month that had it."""

    def __init__(self, settings: Settings, labels: pd.DataFrame) -> None:
        self._settings, self._table = settings, labels
        # By key and series, since thousands of findings may name the same ones.
        self._contacts: dict[str, dict[str, str | None]] = defaultdict(dict)

    @cached_property
    def labels_of(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for name, label, value in self._table.sort_values("month")[["series", "label", "value"]].to_numpy():
            found[name][label] = value
        return found

    def teams(self, series: pd.Series) -> Iterator[pd.Series]:
        """Whose each series is, by each label in use, by owner, and by each channel's patterns."""
        for label in self._settings.labels_in_use:
            yield series.map({name: labels.get(label) for name, labels in self.labels_of.items()})
        ways = [[(entry.name, entry.owner) for entry in self._settings.series]]
        ways += [[(name, one.name) for name in one.series] for one in self._settings.channels]
        for patterns in ways:
            if any(whose and name != "*" for name, whose in patterns):
                yield first_matches(patterns, series).set_axis(series.index)

    def of_series(self, key: str, series: Sequence[str]) -> list[str | None]:
        """The `owner` or the `runbook` of each."""
        entries, known = self._settings.series, self._contacts[key]
        if entries and (new := [name for name in series if name not in known]):
            known.update(series_setting(entries, key, new).items())
        return [known.get(name) for name in series]

    def contact(self, agent: str | None, series: Sequence[str], series_first: bool = False) -> dict[str, Any]:
        """The `owner` and `runbook` of a finding: the agent's, or one that all its series share."""
        own, contact = agent_settings(self._settings.agents, agent), {}
        for key in ("owner", "runbook"):
            shared = found.pop() if len(found := set(self.of_series(key, series))) == 1 else None
            contact[key] = (series_first and shared) or getattr(own, key) or shared
        return contact

    def about(self, agent: str | None, lines: dict[str, str], series_first: bool = False) -> dict[str, Any]:
        """The fields of a finding that say whose it is, from a line for each of its series, worst first."""
        labels = {name: dict(self.labels_of[name]) for name in lines}
        narrowed = [channel for channel in self._settings.channels if channel.is_narrowed]
        notes, kept = [], Counter[tuple[bool, ...]]()
        for name, line in lines.items():
            readers = tuple(channel.takes_series(name, labels[name]) for channel in narrowed)
            kept[readers] += 1
            if kept[readers] <= MOST_NOTES:
                notes.append(SeriesNote(name=name, labels=labels[name], line=line))
        shared = set.intersection(*(set(own.items()) for own in labels.values())) if labels else set()
        whose = {"agent": agent, "series": notes, "labels": dict(sorted(shared))}
        return whose | self.contact(agent, list(lines), series_first)
