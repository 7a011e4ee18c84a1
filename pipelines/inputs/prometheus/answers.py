"""What an answer to `query_range` says, whether it comes from the server or was saved in a file."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.wording import listed, one_line
from scoring.schema.sources import ARROW_TYPES

Labels = dict[str, str]
_METRIC = "__name__"
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# Releases 2.48 to 2.55 send remarks on a query's style as warnings.
_REMARK = "PromQL info:"


class UnusableAnswerError(Exception):
    """Its text completes the sentence "The answer …"."""

    def about(self, subject: str) -> BandwatchError:
        kind = TransientError if isinstance(self, PartialAnswerError) else BandwatchError
        return kind(f"{subject} {one_line(str(self), 600)}.")


class PartialAnswerError(UnusableAnswerError):
    """Some data may be missing, as when one store of several is down."""


@dataclass(frozen=True)
class Matrix:
    """Each result's labels, and for each point: its result's position, its Unix time and its value."""

    labels: list[Labels]
    results: NDArray[np.intp]
    seconds: NDArray[np.float64]
    values: NDArray[np.float64]


def is_answer(document: Any) -> bool:
    """Whether a JSON document is an answer of Prometheus's query API, or one of its errors."""
    match document:
        case {"status": "success", "data": {"resultType": _}} | {"status": "error", "errorType": _}:
            return True
    return False


def read_matrix(document: Any) -> Matrix:
    """Raises UnusableAnswerError unless the answer is whole, and a range of plain numbers."""
    if not is_answer(document):
        raise UnusableAnswerError("is not one of Prometheus's query API")
    if document["status"] == "error":
        raise UnusableAnswerError(f"is an error: {document.get('error')}")
    warnings = [str(text) for text in document.get("warnings") or () if not str(text).startswith(_REMARK)]
    if warnings or document.get("isPartial"):
        raise PartialAnswerError(f"may be partial: {'; '.join(warnings) or 'it says so'}")
    if (kind := document["data"]["resultType"]) != "matrix":
        raise UnusableAnswerError(f"is a {kind}, where query_range gives a matrix")
    try:
        results = document["data"]["result"] or []
        if any("histograms" in result for result in results):
            raise UnusableAnswerError("holds histograms. Make numbers of them, as histogram_sum does")
        points = [result["values"] for result in results]
        numbers = np.fromiter(map(float, chain.from_iterable(chain.from_iterable(points))), float)
        pairs = numbers.reshape(-1, 2)
        positions = np.repeat(np.arange(len(points)), list(map(len, points))).reshape(len(pairs))
        return Matrix([dict(result["metric"]) for result in results], positions, *pairs.T)
    except (KeyError, TypeError, ValueError):
        raise UnusableAnswerError("is damaged: its results are not labels with times and values") from None


def without_metric(labels: Labels) -> Labels:
    return {name: value for name, value in labels.items() if name != _METRIC}


def obvious_name(labels: Labels) -> str | None:
    """The label `series`, or the only label, or the metric's name if there is no label."""
    own = without_metric(labels) or labels
    return own.get("series") or (next(iter(own.values())) if len(own) == 1 else None)


def series_name(template: str | None, labels: Labels) -> str:
    """The template with each `{label}` filled in."""
    has = f"with the labels {listed(sorted(labels), 10)}" if labels else "without labels"
    if template is None:
        if name := obvious_name(labels):
            return name
        raise UnusableAnswerError(
            f'has a result {has}. Name it with prometheus.series, such as "{{cluster}}"'
        )
    try:
        return _PLACEHOLDER.sub(lambda match: labels[match[1]], template)
    except KeyError as error:
        raise UnusableAnswerError(f"has a result {has}, but prometheus.series needs {error}") from None


def as_times(seconds: NDArray[Any]) -> pa.Array:
    return pa.array(np.round(seconds * 1e3).astype(np.int64) * 1000, ARROW_TYPES["time"])


def saved_answer_cells(document: Any, origin: object) -> pa.Table:
    """A saved answer as `period`, `actual`, and `series` or else a column per label to choose it from.

    A point describes the step before it. The answer does not state the step, so it is found from the times.
    """
    try:
        matrix = read_matrix(document)
        times = np.unique(matrix.seconds)
        if len(times) < 2:
            raise UnusableAnswerError("has fewer than two times, so its step is unknown")
        if not 0 <= times[0] <= times[-1] < 1e10:
            raise UnusableAnswerError("has times that are not in seconds since 1970")
        names = [obvious_name(labels) for labels in matrix.labels]
        if all(names) and len(set(names)) == len(names):
            columns = {"series": names}
        else:
            known = sorted({name for labels in matrix.labels for name in labels})
            columns = {name: [labels.get(name) for labels in matrix.labels] for name in known}
    except UnusableAnswerError as error:
        raise error.about(f"Prometheus's answer in {origin}") from None
    step = np.gcd.reduce(np.round(np.diff(times) * 1e3).astype(np.int64)) / 1e3
    cells = {name: pa.array(values, pa.string()).take(matrix.results) for name, values in columns.items()}
    return pa.table({**cells, "period": as_times(matrix.seconds - step), "actual": matrix.values})
