"""A frame without pandas, whose fixed cost for each step would be most of a small month's time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from scoring.arrays import codes
from scoring.arrays.codes import Coded, Flags, Ints, combine, compact, key_of


class Columns(dict[str, Any]):
    """NumPy arrays of one length, by name. Text is held as objects, and what is missing as NaN."""

    @classmethod
    def of(cls, frame: Any, names: Iterable[str] = ()) -> "Columns":
        """The named columns of any kind of frame, or all of them."""
        return cls({name: np.asarray(frame[name]) for name in names or frame})

    @classmethod
    def empty(cls, *names: str) -> "Columns":
        return cls(dict.fromkeys(names, np.zeros(0, np.int32)))

    @classmethod
    def stack(cls, parts: Sequence["Columns"]) -> "Columns":
        """The rows of all the parts. A column that a part lacks is missing there."""
        filled, stacked = [part for part in parts if part.size] or parts[:1], cls()
        for name in dict.fromkeys(name for part in parts for name in part):
            pieces = [part[name] if name in part else np.full(part.size, np.nan) for part in filled]
            stacked[name] = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        return stacked

    @property
    def size(self) -> int:
        return len(next(iter(self.values())))

    def assign(self, **columns: Any) -> "Columns":
        """With these columns too. A single value stands for all rows."""
        for name in (name for name, value in columns.items() if np.isscalar(value)):
            kind = object if isinstance(columns[name], str) else None
            columns[name] = np.array([columns[name]], kind).repeat(self.size)
        return Columns(self | columns)

    def pick(self, *names: str) -> list[Any]:
        return [self[name] for name in names]

    def take(self, rows: Ints | Flags | slice) -> "Columns":
        return Columns({name: values[rows] for name, values in self.items()})

    def order(self, *names: str) -> Ints:
        """The rows, sorted by these columns. Ties keep their order, and what is missing comes last."""
        keys = [key_of(each).numbers if each.dtype == object else each for each in self.pick(*names)]
        return np.lexsort(keys[::-1])

    def sort_by(self, *names: str) -> "Columns":
        return self.take(self.order(*names))

    def group(self, *names: str) -> Coded:
        """Number the distinct rows of these columns, in sorted order. `values` is the first row of each."""
        groups = compact(combine(*map(key_of, self.pick(*names))))
        first = np.full(len(groups.values), self.size, np.int32)
        np.minimum.at(first, groups.codes, np.arange(self.size, dtype=np.int32))
        return Coded(groups.codes, first)

    def distinct(self, *names: str) -> "Columns":
        """The first row for each distinct row of these columns, sorted by them."""
        return self.take(self.group(*names).values)

    def sum_by(self, *names: str) -> "Columns":
        """The other columns summed for each distinct row of these, in sorted order."""
        kinds = {name: np.promote_types(self[name].dtype, np.int32) for name in self if name not in names}
        key, keys = combine(*map(key_of, self.pick(*names))), Columns.of(self, names)
        if (key.numbers[1:] > key.numbers[:-1]).all():
            return keys.assign(**{name: self[name].astype(kind, copy=False) for name, kind in kinds.items()})
        groups, sums = compact(key).codes, {}
        del key
        keys = keys.take(codes.one_row_of_each(Coded(groups, range(groups.max() + 1))))
        for name, kind in kinds.items():
            # Unlike `totals`, this makes no copy in 64-bit floats.
            sums[name] = np.zeros(keys.size, kind)
            np.add.at(sums[name], groups, self[name].astype(kind, copy=False))
        return keys.assign(**sums)

    def find(self, rows: "Columns", names: Sequence[str]) -> Ints:
        """Where each of the `rows` stands here, going by the named columns. Past the end, if nowhere."""
        both = Columns.stack([Columns.of(self, names), Columns.of(rows, names)]).group(*names)
        return both.values[both.codes[self.size :]]
