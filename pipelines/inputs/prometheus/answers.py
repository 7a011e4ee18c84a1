"""What an answer to `query_range` says, whether it comes from the server or was saved in a file."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.wording import one_line
from scoring.schema.sources import ARROW_TYPES

Labels = dict[str, str]
# Releases 2.48 to 2.55 send remarks on a query's style as warnings.
_REMARK = "PromQL info:"


class Matrix(NamedTuple):
    """Each result's labels, and for each point: its result's position, its Unix time and its value."""

    labels: list[Labels]
    results: NDArray[np.intp]
    seconds: NDArray[np.float64]
    values: NDArray[np.float64]

    def make_cells(self, step: float, names: dict[str, Any]) -> dict[str, pa.Array]:
        """`period`, `actual`, and columns of `names` for the results. A point is of the `step` before it."""
        periods = pa.array(np.round((self.seconds - step) * 1e3).astype(np.int64) * 1000, ARROW_TYPES["time"])
        cells = {column: pa.array(each, pa.string()).take(self.results) for column, each in names.items()}
        return cells | {"period": periods, "actual": pa.array(self.values)}


def is_answer(document: Any) -> bool:
    """Whether a JSON document is an answer of Prometheus's query API, or one of its errors."""
    match document:
        case {"status": "success", "data": {"resultType": _}} | {"status": "error", "errorType": _}:
            return True
    return False


def read_matrix(document: Any, subject: str, redact: Callable[[str], str] = str) -> Matrix:
    """Refuses any answer but a whole range of plain numbers. Messages call it the `subject`."""

    def explain(problem: str) -> str:
        return f"{subject} {one_line(redact(problem), 600)}."

    if not is_answer(document):
        raise BandwatchError(explain("is not one of Prometheus's query API"))
    if document["status"] == "error":
        raise BandwatchError(explain(f"is an error: {document.get('error')}"))
    warnings = [str(text) for text in document.get("warnings") or () if not str(text).startswith(_REMARK)]
    if warnings or document.get("isPartial"):
        raise TransientError(explain(f"may be partial: {'; '.join(warnings) or 'it says so'}"))
    if (kind := document["data"]["resultType"]) != "matrix":
        raise BandwatchError(explain(f"is a {kind}, where query_range gives a matrix"))
    try:
        results = document["data"]["result"] or []
        if any("histograms" in result for result in results):
            raise BandwatchError(explain("holds histograms. Make numbers of them, as histogram_sum does"))
        points = [result["values"] for result in results]
        pairs = np.fromiter(map(float, chain.from_iterable(chain(*points))), float).reshape(-1, 2)
        positions = np.repeat(np.arange(len(points)), list(map(len, points))).reshape(len(pairs))
        return Matrix([dict(result["metric"]) for result in results], positions, *pairs.T)
    except (KeyError, TypeError, ValueError):
        raise BandwatchError(explain("is damaged: a result is not labels with times and values")) from None


def without_metric(labels: Labels) -> Labels:
    return {name: value for name, value in labels.items() if name != "__name__"}


def obvious_name(labels: Labels) -> str | None:
    """The label `series`, or the only label, or the metric's name if there is no label."""
    own = without_metric(labels) or labels
    return own.get("series") or (next(iter(own.values())) if len(own) == 1 else None)


def saved_answer_cells(document: Any, origin: object) -> pa.Table:
    """With a `series`, or else a column per label to choose it from. The times give the step."""
    matrix = read_matrix(document, subject := f"Prometheus's answer in {origin}")
    if len(times := np.unique(matrix.seconds)) < 2:
        raise BandwatchError(f"{subject} has fewer than two times, so its step is unknown.")
    if not 0 <= times[0] <= times[-1] < 1e10:
        raise BandwatchError(f"{subject} has times that are not in seconds since 1970.")
    step = np.gcd.reduce(np.round(np.diff(times) * 1e3).astype(np.int64)) / 1e3
    series = list(map(obvious_name, matrix.labels))
    if all(series) and len(set(series)) == len(series):
        return pa.table(matrix.make_cells(step, {"series": series}))
    by_label = {name: [one.get(name) for one in matrix.labels] for name in sorted(set(chain(*matrix.labels)))}
    return pa.table(matrix.make_cells(step, by_label))
