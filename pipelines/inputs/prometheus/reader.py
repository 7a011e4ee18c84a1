"""Reads demand from Prometheus, a range at a time. Whatever could leave a month thin is an error."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.common.months import month_bounds
from pipelines.inputs.prometheus import answers
from pipelines.inputs.prometheus.answers import Labels, Matrix, UnusableAnswerError, as_times, read_matrix
from pipelines.inputs.prometheus.server import Server, TooManySamplesError
from pipelines.inputs.prometheus.steps import Edges, first_even_run, fit_windows, longest_window, period_edges
from pipelines.inputs.reader import ExpiredError, Reader
from pipelines.settings.model import PrometheusSettings
from scoring.schema.conversion import typed_table
from scoring.schema.periods import parse_duration
from scoring.schema.rules import Rules
from scoring.schema.sources import DEMAND, Source

# Prometheus refuses more than 11,000 steps.
_MOST_STEPS = 10_000
# The first range is short, since it is what tells how many series there are. Later ones are sized to that.
_FIRST_STEPS = 6
_POINTS_PER_REQUEST = 300_000
_WEEK_SECONDS = 7 * 24 * 3600
# A sample is looked for in so many metrics, and first in a window that is cheap to read.
_METRICS_TRIED, _WINDOWS_TRIED = 20, (300, _WEEK_SECONDS)
# A window may fall this far short of its period, as `[59m59s]` does to leave out a sample on the hour.
_WHOLE_PERIOD = 0.95


class Prometheus(Reader):
    """Stands in for the warehouse's demand."""

    supplies = (DEMAND,)

    def __init__(
        self, settings: PrometheusSettings, timezone: str, rules: Rules, reads: Counter[str]
    ) -> None:
        self.settings, self.timezone, self.rules, self.reads = settings, timezone, rules, reads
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
        rows = [{**answers.without_metric(labels), "series": name} for name, labels in named.items()]
        return pd.DataFrame(rows or {"series": []}, dtype="str")

    def _read(self, month: str, named: dict[str, Labels]) -> Iterator[pa.Table]:
        """Notes each series' labels in `named`."""
        start, end = self.rules.demand_bounds(*month_bounds(month, self.timezone))
        end = max(start, min(end, clock.now()))
        edges = all_edges = period_edges(start, end, self.step, self.timezone)
        most_steps = _MOST_STEPS
        while len(edges) > 1:
            steps = _FIRST_STEPS if edges is all_edges else _POINTS_PER_REQUEST // max(len(named), 1)
            asked = first_even_run(edges, int(np.clip(steps, 1, most_steps)))
            try:
                matrix = self._query(asked)
                names = [self._name(labels, named) for labels in matrix.labels]
            except TooManySamplesError:
                # The size of an answer does not tell how many samples it takes to work it out.
                if not (most_steps := (len(asked) - 1) // 2):
                    raise
                continue
            except UnusableAnswerError as error:
                raise error.about(f"For {month}, the answer of {self.server}") from None
            if edges is all_edges and asked[1] not in matrix.seconds:
                self._require_data_as_old_as(int(asked[1]), month)
            if len(matrix.values):
                columns = {
                    "series": pa.array(names, pa.string()).take(matrix.results),
                    "period": as_times(matrix.seconds - (asked[1] - asked[0])),
                    "actual": pa.array(matrix.values),
                }
                yield typed_table(DEMAND, columns, self.timezone)
            edges = edges[len(asked) - 1 :]
        if len(all_edges) > 1 and not named:
            raise BandwatchError(
                f"{self.server} has no result in {month}. Check prometheus.query and its headers."
            )

    def _query(self, edges: Edges) -> Matrix:
        step = int(edges[1] - edges[0])
        query = fit_windows(self.settings.query, self.step.total_seconds(), step)
        if longest_window(query) < _WHOLE_PERIOD * step:
            raise BandwatchError(
                f"prometheus.query has no window as long as its step, {self.settings.step}, so it would miss "
                "most of each period's demand. Write it as max_over_time(x[$__interval]), or with "
                "last_over_time if the value at the period's end is what you mean."
            )
        form = {"query": query, "start": int(edges[1]), "end": int(edges[-1]), "step": step}
        self.reads["queries"] += 1
        document = self.server.ask("POST", "query_range", **form)
        try:
            matrix = read_matrix(document)
        except UnusableAnswerError as error:
            raise type(error)(self.server.redact(str(error))) from None
        self.reads["rows"] += len(matrix.values)
        if not np.isin(matrix.seconds, edges[1:]).all():
            raise UnusableAnswerError(
                "has other times than were asked for. Stop its frontend from aligning ranges to the step"
            )
        return matrix

    def _name(self, labels: Labels, named: dict[str, Labels]) -> str:
        name = answers.series_name(self.settings.series, labels)
        if (other := named.setdefault(name, labels)) != labels:
            label = min(label for label, _ in labels.items() ^ other.items())
            raise UnusableAnswerError(
                f"has two results named {name!r}, with {label}={other.get(label, '')!r} and "
                f"{label}={labels.get(label, '')!r}. Combine them in prometheus.query, as `sum without "
                f"({label})` does, or put {{{label}}} in prometheus.series"
            )
        return name

    def _require_data_as_old_as(self, instant: int, month: str) -> None:
        """A month may start without demand. But a server with nothing at all from then has lost it."""
        # VictoriaMetrics and Thanos go on listing a metric whose samples have expired, so ask for a sample.
        match self.server.ask("GET", "label/__name__/values", start=instant - _WEEK_SECONDS, end=instant):
            case {"data": [*metrics]}:
                likeliest = sorted(metrics, key=lambda name: (name != "up", name not in self.settings.query))
                for seconds, name in product(_WINDOWS_TRIED, likeliest[:_METRICS_TRIED]):
                    query = f"count(last_over_time({{__name__={json.dumps(name)}}}[{seconds}s]))"
                    match self.server.ask("POST", "query", query=query, time=instant):
                        case {"data": {"result": [_, *_]}}:
                            return
        raise ExpiredError(
            f"{self.server} holds nothing from the start of {month}: the month is past its retention, or "
            "older than its data. It must keep a whole month until that is scored, and keeps 15 days by "
            "default. Raise --storage.tsdb.retention.time, or point prometheus.url at long-term storage."
        )
