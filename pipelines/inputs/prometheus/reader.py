"""Reads demand from Prometheus, a range at a time. Whatever could leave a month thin is an error."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.common.months import month_bounds
from pipelines.common.wording import listed, one_line
from pipelines.inputs.prometheus.answers import Labels, Matrix, obvious_name, read_matrix, without_metric
from pipelines.inputs.prometheus.server import Server, TooManySamplesError
from pipelines.inputs.reader import ExpiredError, Reader
from pipelines.settings.model import PrometheusSettings
from scoring.schema.conversion import clock_readings, typed_table
from scoring.schema.periods import parse_duration
from scoring.schema.rules import Rules
from scoring.schema.sources import DEMAND, Source

# Prometheus refuses more than 11,000 steps.
_MOST_STEPS = 10_000
# The first range is short, since it is what tells how many series there are. Later ones are sized to that.
_FIRST_STEPS, _POINTS_PER_REQUEST = 6, 300_000
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
# A sample is looked for in so many metrics, and first in a window that is cheap to read.
_METRICS_TRIED, _WINDOWS_TRIED = 20, ("300s", "1w")
# A window may fall this far short of its period, as `[59m59s]` does to leave out a sample on the hour.
_WHOLE_PERIOD = 0.95
_STRING_OR_COMMENT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*"""
# The `[1h` of `rate(x[1h])`. Brackets in strings and comments are passed over.
_WINDOW = re.compile(rf"{_STRING_OR_COMMENT}|\[\s*(?P<length>(?:\d+(?:ms|[smhdwy]))+)")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def period_edges(start: datetime, end: datetime, step: timedelta, timezone: str) -> NDArray[np.int64]:
    """Unix times from `start` to `end`, a step apart on the local clock, counted from midnight.

    So a day, or six hours, may be an hour short or long. An hour that the clocks repeat is two periods.
    """
    first_day, last_day = (pd.Timestamp(edge).tz_convert(timezone).date() for edge in (start, end))
    clocks = pd.date_range(first_day, last_day + timedelta(days=1), freq=step)
    first, last = clock_readings(clocks.to_numpy("M8[us]"), timezone)
    instants = np.union1d(first, np.maximum(first, last) if step <= timedelta(hours=1) else first)
    edges = instants.astype("M8[s]").astype(np.int64)
    return edges[(start.timestamp() <= edges) & (edges <= end.timestamp())]


def _seconds_of(window: re.Match[str]) -> float:
    return sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(\D+)", window["length"] or ""))


class Prometheus(Reader):
    """Stands in for the warehouse's demand."""

    supplies = (DEMAND,)

    def __init__(self, settings: PrometheusSettings, zone: str, rules: Rules, reads: Counter[str]) -> None:
        self.settings, self.timezone, self.rules, self.reads = settings, zone, rules, reads
        self.server, self.step = Server(settings), parse_duration(settings.step)

    def __str__(self) -> str:
        return str(self.server)

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        """A period that has not ended is left out."""
        return self._read(month, {})

    def read_labels(self, month: str) -> pd.DataFrame:
        """`series` and a column per label, for each series that has demand in the month."""
        named: dict[str, Labels] = {}
        for _ in self._read(month, named):
            pass
        rows = [{**without_metric(labels), "series": name} for name, labels in named.items()]
        return pd.DataFrame(rows or {"series": []}, dtype="str")

    def _read(self, month: str, named: dict[str, Labels]) -> Iterator[pa.Table]:
        """Notes each series' labels in `named`."""
        start, end = self.rules.demand_bounds(*month_bounds(month, self.timezone))
        edges = period_edges(start, max(start, min(end, clock.now())), self.step, self.timezone)
        subject, most_steps, done = f"For {month}, the answer of {self}", _MOST_STEPS, 0
        while done < len(edges) - 1:
            steps = _POINTS_PER_REQUEST // max(len(named), 1) if done else _FIRST_STEPS
            lengths = np.diff(edges[done : done + 1 + np.clip(steps, 1, most_steps)])
            # One range has one step, so it ends where the clocks change.
            ends = edges[done + 1 :][: np.cumprod(lengths == lengths[0]).sum()]
            try:
                matrix = self._query(ends, int(lengths[0]), subject)
            except TooManySamplesError:
                # The size of an answer does not tell how many samples it takes to work it out.
                if not (most_steps := len(ends) // 2):
                    raise
                continue
            names = [self._name_result(labels, named, subject) for labels in matrix.labels]
            if not done and ends[0] not in matrix.seconds:
                self._require_data_as_old_as(int(ends[0]), month)
            if len(matrix.values):
                yield typed_table(DEMAND, matrix.make_cells(lengths[0], {"series": names}), self.timezone)
            done += len(ends)
        if done and not named:
            raise BandwatchError(f"{self} has no result in {month}. Check prometheus.query and its headers.")

    def _query(self, ends: NDArray[np.int64], step: int, subject: str) -> Matrix:
        """For periods of `step` seconds. A window of one period follows it when the clocks change."""

        def fit(window: re.Match[str]) -> str:
            return f"[{step}s" if _seconds_of(window) == self.step.total_seconds() != step else window[0]

        query = _WINDOW.sub(fit, self.settings.query).replace("$__interval", f"{step}s")
        if max(map(_seconds_of, _WINDOW.finditer(query)), default=0) < _WHOLE_PERIOD * step:
            raise BandwatchError(
                f"prometheus.query has no window as long as its step, {self.settings.step}, so it would miss "
                "most of each period's demand. Write it as max_over_time(x[$__interval]), or with "
                "last_over_time if the value at the period's end is what you mean."
            )
        self.reads["queries"] += 1
        form = {"query": query, "start": int(ends[0]), "end": int(ends[-1]), "step": step}
        matrix = read_matrix(self.server.ask("POST", "query_range", **form), subject, self.server.redact)
        self.reads["rows"] += len(matrix.values)
        if not np.isin(matrix.seconds, ends).all():
            remedy = "Stop its frontend from aligning ranges to the step."
            raise BandwatchError(f"{subject} has other times than were asked for. {remedy}")
        return matrix

    def _name_result(self, labels: Labels, named: dict[str, Labels], subject: str) -> str:
        template = self.settings.series
        has = f"with the labels {listed(sorted(labels), 10)}" if labels else "without labels"
        if lacking := [label for label in _PLACEHOLDER.findall(template or "") if label not in labels]:
            problem = f"a result {has}, but prometheus.series needs {lacking[0]!r}"
        elif not (name := _PLACEHOLDER.sub(lambda m: labels[m[1]], template or "") or obvious_name(labels)):
            problem = f'a result {has}. Name it with prometheus.series, such as "{{cluster}}"'
        elif (other := named.setdefault(name, labels)) != labels:
            label = min(label for label, _ in labels.items() ^ other.items())
            problem = (
                f"two results named {name!r}, with {label}={other.get(label, '')!r} and "
                f"{label}={labels.get(label, '')!r}. Combine them in prometheus.query, as `sum without "
                f"({label})` does, or put {{{label}}} in prometheus.series"
            )
        else:
            return name
        raise BandwatchError(f"{subject} has {one_line(problem, 600)}.")

    def _require_data_as_old_as(self, instant: int, month: str) -> None:
        """A month may start without demand. But a server with nothing at all from then has lost it."""
        # VictoriaMetrics and Thanos go on listing a metric whose samples have expired, so ask for a sample.
        match self.server.ask("GET", "label/__name__/values", start=instant - _SECONDS["w"], end=instant):
            case {"data": [*metrics]}:
                likeliest = sorted(metrics, key=lambda name: (name != "up", name not in self.settings.query))
                for window, name in product(_WINDOWS_TRIED, likeliest[:_METRICS_TRIED]):
                    query = f"count(last_over_time({{__name__={json.dumps(name)}}}[{window}]))"
                    match self.server.ask("POST", "query", query=query, time=instant):
                        case {"data": {"result": [_, *_]}}:
                            return
        raise ExpiredError(
            f"{self} holds nothing from the start of {month}: the month is past its retention, or older "
            "than its data. It must keep a whole month until that is scored, and keeps 15 days by default. "
            "Raise --storage.tsdb.retention.time, or point prometheus.url at long-term storage."
        )
