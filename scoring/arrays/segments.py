"""Segments of equal keys in sorted rows: grouping without hashing, and without a loop per group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.arrays.codes import Flags, Floats, Ints


@dataclass(frozen=True)
class Segments:
    """Segment i starts at row `starts[i]`. No segment is empty."""

    starts: Ints
    rows: int

    @classmethod
    def of(cls, sorted_keys: NDArray[Any]) -> "Segments":
        return cls(np.zeros(min(len(sorted_keys), 1), int), len(sorted_keys)).split_by(sorted_keys)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def lengths(self) -> Ints:
        return np.append(self.starts, self.rows)[1:] - self.starts

    def slices(self) -> list[slice]:
        return list(map(slice, self.starts, self.starts + self.lengths))

    def holding(self, rows: Ints) -> Ints:
        """The segment of each of these rows."""
        return np.searchsorted(self.starts, rows, side="right") - 1

    def split_by(self, values: NDArray[Any]) -> "Segments":
        """These segments, cut wherever a row's value differs from the one before."""
        is_start = np.append(False, values[1:] != values[:-1])
        is_start[self.starts] = True
        return Segments(np.flatnonzero(is_start), self.rows)

    def take(self, chosen: Ints) -> tuple[Ints, "Segments"]:
        """The rows of some segments, one after another, and the segments that they then form."""
        lengths = self.lengths[chosen]
        taken = Segments(np.cumsum(lengths) - lengths, int(lengths.sum()))
        return taken.repeat(self.starts[chosen]) + taken.positions(), taken

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self.starts, dtype=float if values.dtype.kind == "f" else np.int64)

    def max(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts)

    def min(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.minimum.reduceat(values, self.starts)

    def repeat(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each row its segment's value."""
        return np.repeat(values, self.lengths)

    def positions(self) -> Ints:
        """Each row's place in its segment, from 0."""
        return np.arange(self.rows) - self.repeat(self.starts)

    def rectangles(self, values: NDArray[Any]) -> Iterator[tuple[Ints, NDArray[Any]]]:
        """For each length, the segments that have it and their values as a matrix with a segment per row."""
        for length in np.unique(self.lengths):
            segments = np.flatnonzero(self.lengths == length)
            if len(segments) == len(self):
                yield segments, values.reshape(len(segments), length)
            else:
                yield segments, values[self.starts[segments, None] + np.arange(length)]

    def sorted(self, values: Floats) -> Floats:
        """The values in rising order within each segment."""
        result = np.empty_like(values)
        for segments, matrix in self.rectangles(values):
            result[self.starts[segments, None] + np.arange(matrix.shape[1])] = np.sort(matrix)
        return result

    def longest_streak(self, flags: Flags) -> Ints:
        """The most true values in a row within each segment."""
        runs = self.split_by(flags)
        return np.maximum.reduceat(runs.lengths * flags[runs.starts], runs.starts.searchsorted(self.starts))
