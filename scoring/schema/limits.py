"""How many agents, series and levels a month may have. More is mostly a column that holds the wrong thing."""

import pyarrow as pa
import pyarrow.compute as pc

MOST_VALUES = {"agent": 20_000, "series": 1_000_000, "target_pct": 200, "below_pct": 200}


class TooManyError(ValueError):
    """A column has more different values than a month may."""


class Census:
    """Counts a month's bands as they are read, so that too many are refused before the rest has come."""

    def __init__(self, month: str) -> None:
        self._month = month
        self._seen: dict[str, pa.Array] = {}

    def add(self, bands: pa.Table) -> None:
        for name, most in MOST_VALUES.items():
            values = pc.unique(bands[name]).drop_null()
            if pa.types.is_dictionary(values.type):
                values = values.dictionary_decode()
            if name == "target_pct":
                # The others are no levels: their rows are counted as invalid.
                values = values.filter(pc.and_(pc.greater(values, 1), pc.less_equal(values, 100)))
            self._seen[name] = pc.unique(pa.chunked_array([self._seen.get(name, values[:0]), values]))
            if len(self._seen[name]) > most:
                examples = " and ".join(repr(value)[:40] for value in self._seen[name][-2:].to_pylist())
                raise TooManyError(
                    f"The bands of {self._month} have over {most:,} different values of {name}, such as "
                    f"{examples}, and that is the limit. Check that the column holds what it should. If it "
                    "does, score the bands in parts, each with its own settings file."
                )
