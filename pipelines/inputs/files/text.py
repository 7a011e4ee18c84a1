"""Cells and the names of columns as text, however they are padded and spelled."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.wording import listed, short_name

Mask = NDArray[np.bool_]
# What an unnamed column is called if it holds times.
TIME_INDEX = "time index"
# `[90, 110]`. fable writes the level after the bracket.
INTERVAL = r'^[\[(] *(?P<lower>[^ ,;"]+)(?:[,;] *| +)(?P<upper>[^ ,;"]+) *[\])][\d.]*$'
# Other pairs of numbers, such as coordinates, are no intervals.
_INTERVAL_NAME = re.compile(r"%$|interval|band|bounds|range|hilo|conf|(?<![a-z])[cp]i(?![a-z])", re.I)
_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
# The second is how Hive, Spark and Athena write a partition that has no value.
_EMPTY = pa.array(["", "__HIVE_DEFAULT_PARTITION__"])
# How programs write "no value" in a column of numbers or times.
_NO_VALUE = pa.array(["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "–", "—"])
_TIME_LIKE = (
    r"(19|20)\d\d|4\d{4}([.,]\d+)?|\d{6,}|(\d\d?[- ])?[a-z]{3}-\d\d|\d\d?[- ][a-z]+[- ]\d\d.*"
    r"|((19|20)\d\d[-/ qwm年]|\d+[-/.]\d+[-/.]\d|\d{8}t).*|(\d\d?|[a-z].*)[-/ .](19|20)\d\d( .*)?"
)
_NO_TEXT = pa.scalar(None, pa.string())


def fullmatch(texts: pa.Array, pattern: str) -> Mask:
    """False where there is no text."""
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False))


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells as text without padding, and null where that leaves nothing."""
    texts = pc.utf8_trim(cells.cast(pa.string()), _PADDING)
    return pc.if_else(pc.is_in(texts, _EMPTY), _NO_TEXT, texts)


def value_texts(cells: pa.Array) -> pa.Array:
    """Numbers or times as lower-case text in plain characters, and null where there is no value."""
    texts = trimmed(cells)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    texts = pc.ascii_lower(texts)
    return pc.if_else(pc.is_in(texts, _NO_VALUE), _NO_TEXT, texts)


def looks_like_times(cells: pa.Array) -> bool:
    """Told by the first value. Row numbers do not: they are too small to be years or serial dates."""
    return bool(fullmatch(value_texts(cells[:100]).drop_null()[:1], _TIME_LIKE).any())


def side_names(name: str, cells: pa.Array) -> list[str]:
    """What the two sides will be called, if this is a column of intervals."""
    is_interval = _INTERVAL_NAME.search(name) and fullmatch(cells.cast(pa.string()), INTERVAL).any()
    return [f"{name} lower", f"{name} upper"] if is_interval else []


def quoted(texts: Iterable[str], most: int = 12) -> str:
    return listed([f"'{short_name(text)}'" for text in texts], most)


@lru_cache(maxsize=65536)
def name_key(name: str) -> str:
    """A column's name without letter case, spaces, hyphens and underscores, unless they part two numbers."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\ufeff\u200b-]", "", re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", plain))


def is_unnamed(name: str) -> bool:
    """Whether a name is blank, or what `Header`, pandas or R puts in place of a blank."""
    return bool(re.fullmatch(r"|[Uu]nnamed:? \d+|__index_level_\d+__|\.\.\.\d+|X|index", name.strip()))


class Header:
    """Column names, found however they are spelled. `named` leaves out an index and blank columns."""

    def __init__(self, written: Iterable[str]) -> None:
        self.names: list[str] = []
        for position, name in enumerate(map(str.strip, written), 1):
            # The levels of pandas' `('web', 0.9, 'lower')` make one name.
            if levels := re.fullmatch(r"\((['\d].*,.*)\)", name):
                name = " ".join(filter(None, (level.strip(" '") for level in levels[1].split(","))))
            self.names.append(name or f"unnamed {position}")
        self.named = [name for name in self.names if not is_unnamed(name)]
        self.keys = list(map(name_key, self.names))
        self._by_key = dict(zip(self.keys, self.names, strict=True)) | {name: name for name in self.names}

    def find_all(self, wanted: Iterable[str]) -> list[str]:
        """The file's names for those of `wanted` that it has."""
        found = (self._by_key.get(name) or self._by_key.get(name_key(name)) for name in wanted)
        return list(filter(None, found))

    def find(self, *wanted: str) -> str | None:
        return next(iter(self.find_all(wanted)), None)

    def search(self, pattern: str) -> re.Match[str] | None:
        """The first name that fits the pattern, in any letter case."""
        return next(filter(None, (re.fullmatch(pattern, name, re.IGNORECASE) for name in self.names)), None)
