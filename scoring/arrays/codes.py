"""Columns as small integer codes, so that grouping, joining and sorting are all integer work."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# An empty time, in microseconds. It sorts before every other.
NO_TIME = np.iinfo(np.int64).min
MICROSECONDS_PER_HOUR = 3_600_000_000
_LARGEST_KEY = 2**62


class Coded(NamedTuple):
    """Row i holds `values[codes[i]]`. `values` is sorted, so codes sort as the values do."""

    codes: Ints
    values: Any

    def take(self, rows: Ints | Flags | slice) -> "Coded":
        return Coded(self.codes[rows], self.values)


class Key(NamedTuple):
    """A whole number below `size` for each row."""

    numbers: Ints
    size: int


def numbers(column: pa.ChunkedArray) -> Floats:
    """Empty values become NaN. As with `instants`, the array is only for reading."""
    if column.null_count == len(column):
        return np.broadcast_to(np.nan, len(column))
    return column.to_numpy()


def instants(column: pa.ChunkedArray) -> Ints:
    """Microseconds since 1970. Empty values become `NO_TIME`."""
    if column.null_count == len(column):
        return np.broadcast_to(NO_TIME, len(column))
    return column.to_numpy().view(np.int64)


def code_values(values: NDArray[Any]) -> Coded:
    """Code an array by hashing, which is quicker than sorting it. NaN is a value like any other."""
    codes, found = pd.factorize(values, use_na_sentinel=False, size_hint=1024)
    order = np.argsort(found)
    already_sorted = (order[1:] > order[:-1]).all()
    return Coded(codes if already_sorted else np.argsort(order)[codes], found[order])


def code_column(column: pa.ChunkedArray) -> Coded:
    """Code a column of numbers, or of times as `instants`."""
    read = instants if pa.types.is_timestamp(column.type) else numbers
    if column.null_count == len(column):
        return Coded(np.zeros(len(column), dtype=np.int8), read(column[:1]))
    coded = pc.dictionary_encode(column, "encode").combine_chunks()
    values, places = np.unique(read(pa.chunked_array([coded.dictionary])), return_inverse=True)
    return Coded(pc.take(places.astype(np.int32), coded.indices).to_numpy(), values)


def code_text(column: pa.ChunkedArray, also_missing: str = "") -> Coded:
    """Code 0 is always the empty name, which stands for a missing one. Every other name has a row."""
    coded = pc.dictionary_encode(column).combine_chunks()
    names = coded.dictionary.cast(pa.string())
    # A batch's dictionary may hold the names of other batches too.
    used = names.take(pc.unique(coded.indices))
    values = pc.unique(
        pa.concat_arrays([pa.array([""]), used.filter(pc.not_equal(used, also_missing))])
    ).sort()
    codes = pc.index_in(names, values).take(coded.indices).fill_null(0)
    return Coded(codes.to_numpy(), pd.Index(pd.array(values, dtype="str")))


def combine(*parts: Coded | Key) -> Key:
    """One key that sorts by the first part, then by the second, and so on."""
    (given, size), *keys = map(_as_key, parts)
    combined: Ints = given.astype(np.int64, copy=False)
    for key in keys:
        if size * key.size > _LARGEST_KEY:
            combined, found = compact(Key(combined, size))
            size = len(found)
        if key.size > 1:
            combined = np.multiply(combined, key.size, out=None if combined is given else combined)
            combined += key.numbers
            size *= key.size
    return Key(combined, size)


def _as_key(column: Coded | Key) -> Key:
    return column if isinstance(column, Key) else Key(column.codes, len(column.values))


def compact(key: Key) -> Coded:
    """Renumber from 0 without gaps."""
    # An array with a place for each possible number must not be much longer than the rows.
    if key.size > 4 * len(key.numbers) + 2**16:
        return _code_sparse(key.numbers)
    present = np.zeros(key.size, dtype=bool)
    present[key.numbers] = True
    found = np.flatnonzero(present)
    if len(found) == key.size:
        return Coded(key.numbers, found)
    renumbered = np.empty(key.size, dtype=np.int64)
    renumbered[found] = np.arange(len(found))
    return Coded(renumbered[key.numbers], found)


def _code_sparse(numbers: Ints) -> Coded:
    if 64 * np.count_nonzero(numbers[1:] < numbers[:-1]) >= len(numbers):
        return code_values(numbers)
    # The numbers rise in long runs, as when sorted tables are stacked. `return_index` makes the sort stable,
    # and such a sort only merges the runs.
    found, _, codes = np.unique(numbers, return_index=True, return_inverse=True)
    return Coded(codes, found)


def in_key_order(key: Key, rows: Ints) -> Ints:
    """The rows, sorted by their key. Sorting numbers tagged with their row is far quicker than argsort."""
    row_bits = len(key.numbers).bit_length()
    if key.size << row_bits > _LARGEST_KEY:
        return rows[np.argsort(key.numbers[rows], kind="stable")]
    tagged = key.numbers[rows] << row_bits
    tagged |= rows
    tagged.sort()
    tagged &= (1 << row_bits) - 1
    return tagged


def one_row_of_each(coded: Coded) -> Ints:
    """For each value, a row that holds it."""
    rows = np.zeros(len(coded.values), dtype=np.int64)
    rows[coded.codes] = np.arange(len(coded.codes))
    return rows


def first_connected(count: int, one: Ints, other: Ints) -> Ints:
    """For each of `count` nodes, the first that it is connected to by the edges from `one` to `other`."""
    one, other = np.divmod(compact(combine(Key(one, count), Key(other, count))).values, max(count, 1))
    first = np.arange(count)
    while (first[one] != first[other]).any():
        np.minimum.at(first, np.append(one, other), np.tile(np.minimum(first[one], first[other]), 2))
        first = first[first]
    return first


def totals(coded: Coded, weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """The sum of `weights` for each value, or its number of rows."""
    return np.bincount(coded.codes, weights, minlength=len(coded.values))


def group_totals(coded: Coded, weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """For each row, the `totals` of its value."""
    return totals(coded, weights)[coded.codes]


def extremes(pick: np.ufunc, coded: Coded, values: NDArray[Any]) -> Floats:
    """For each value, the `np.fmin` or `np.fmax` of its rows' `values`. NaN where it has none."""
    found = np.full(len(coded.values), np.nan)
    pick.at(found, coded.codes, values.astype(float, copy=False))
    return found


def code_rows(frame: pd.DataFrame, columns: list[str]) -> Coded:
    """The distinct rows of some columns, in sorted order. `values` is a frame of them."""
    rows = compact(combine(*(key_of(frame[name].array) for name in columns)))
    examples = one_row_of_each(rows)
    distinct = {name: frame[name].array[examples] for name in columns}
    return Coded(rows.codes, pd.DataFrame(distinct, copy=False))


def key_of(given: Any) -> Key:
    """Numbers that sort as an array's values do. What is missing sorts last."""
    given = np.asarray(given) if type(given) is pd.arrays.NumpyExtensionArray else given
    if isinstance(given, np.ndarray) and given.dtype.kind in "iub" and len(given):
        least, most = int(given.min()), int(given.max())
        return Key(given.astype(np.int64) - least if least else given, most - least + 1)
    # Arrow sorts text far quicker than Python does.
    given = pd.array(given, "str") if given.dtype == object else given
    is_coded = isinstance(given, pd.Categorical)
    codes, found = (given.codes, given.categories) if is_coded else pd.factorize(given, True, size_hint=1024)
    if codes.min(initial=0) < 0:
        return Key(np.where(codes < 0, len(found), codes), len(found) + 1)
    return Key(codes, len(found))


def group_by(**columns: Coded | Key) -> Coded:
    """Group rows by some coded columns. `values` is a frame with a row for each group, in sorted order."""
    groups, keys = compact(combine(*columns.values())), {}
    places = np.unravel_index(groups.values, [max(_as_key(column).size, 1) for column in columns.values()])
    for (name, column), codes in zip(columns.items(), places, strict=True):
        keys[name] = codes.astype(np.int32) if isinstance(column, Key) else column.values[codes]
    return Coded(groups.codes, pd.DataFrame(keys, copy=False))
