"""The one grammar for names of bounds: a quantile or a side of an interval, however a tool spells it."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

MEDIAN = 50.0
# Rounds away the error in 0.30000000000000004, and in a 32-bit 0.1.
DECIMALS = 4

_GAP = r"[-_. ]"
# A spreadsheet takes a name such as 0.025 for a number, and may save it as 2,5E-02.
_SHARE = r"0?[.,]\d+|\d(?:[.,]\d+)?e-0*[1-9]"
_NUMBER = r"\d\d?(?:[.,]\d+)?"
_LEVEL = rf"(?P<level>{_NUMBER}|100)"
_RANK = rf"(?:(?P<rank>{_NUMBER})|(?P<permille>(?!100)\d\d\d))"
_SIDE = r"(?P<side>lo|hi|low|high|lower|upper|lwr|upr)"
_END = rf"(?P<side>lower|upper|lwr|upr)(?:{_GAP}?(?:bound|limit|ci))?"
# A name may start with its owner's: a model's, or a series'.
_OWNER = rf"(?:(?P<owner>.+?){_GAP})??"
# What a spelling shows: nothing for sure, that the column is a forecast, or also that its owner is a model.
_MAYBE, _FORECAST, _MODEL = range(3)
# The first that fits is taken.
_SPELLINGS = (
    (_MODEL, rf"(?P<owner>.+){_GAP}(?P<side>lo|hi){_GAP}{_LEVEL}"),  # M-lo-80
    (_MODEL, rf"(?P<owner>.+)(?:-q-|_ql){_RANK}"),  # M-q-10, M_ql0.1
    (_FORECAST, rf"(?P<side>lo|hi){_GAP}{_LEVEL}"),  # Lo 80
    (_FORECAST, rf"p(?P<rank>{_NUMBER})"),  # p10
    (_FORECAST, rf"(?P<share>{_SHARE})"),  # 0.1
    (_MAYBE, rf"{_OWNER}{_SIDE}{_GAP}?{_LEVEL} ?%?"),  # upper_0.95
    (_MAYBE, rf"{_OWNER}(?P<level>{_NUMBER}) ?%?{_GAP}{_SIDE}"),  # 80%_lower, web 0.8 lower
    (_MAYBE, rf"{_OWNER}(?:p|q|ql|quantile|percentile){_GAP}?{_RANK}"),  # q10, web_q0.1, q025
    (_MAYBE, rf"{_OWNER}(?P<percent>{_NUMBER}) ?%"),  # 5.0%
    (_MAYBE, rf"{_OWNER}(?P<percent>{_NUMBER})(?:st|nd|rd|th)(?:{_GAP}?(?:percentile|quantile))?"),  # 10th
    (_MAYBE, rf"{_OWNER}X(?P<percent>{_NUMBER})\."),  # what R makes of 5%
    (_MAYBE, rf"{_OWNER}X?(?P<share>{_SHARE})"),  # web 0.1
    (_MAYBE, rf"{_OWNER}\.?(?:ci|pi|conf){_GAP}?{_SIDE}"),  # ci_low
    (_MAYBE, rf"{_OWNER}{_END}"),  # lower, web_lower
    (_MAYBE, rf"{_END}{_GAP}(?P<owner>.+)"),  # lower web
)
# What one of each kind of number is in percent. A level or a rank may turn out to be a share.
_IN_PERCENT = {"level": 1, "rank": 1, "percent": 1, "share": 100, "permille": 0.1}


class _Name(NamedTuple):
    shows: int
    owner: str | None
    side: str | None  # None for a quantile
    kind: str | None  # of its number, if it has one
    number: float


@dataclass
class Bounds:
    """The columns of one owner. Levels are in percent, and an interval's is None if its names give none.

    Attributes:
        is_model: The names are spelled as Nixtla spells a model's.
        is_certain: Nothing but a forecast is named like this.
    """

    owner: str | None
    quantiles: dict[float, str] = field(default_factory=dict)
    intervals: dict[float | None, dict[str, str]] = field(default_factory=dict)
    is_model: bool = False
    is_certain: bool = False

    @property
    def columns(self) -> list[str]:
        sides = [column for sides in self.intervals.values() for column in sides.values()]
        return [*self.quantiles.values(), *sides]

    @property
    def has_levels(self) -> bool:
        return bool(self.quantiles) or None not in self.intervals


@lru_cache(maxsize=65536)
def _parse(name: str) -> _Name | None:
    plain = unicodedata.normalize("NFKC", name[:200])
    for shows, spelling in _SPELLINGS:
        if found := re.fullmatch(spelling, plain, re.IGNORECASE):
            words = {group: text for group, text in found.groupdict().items() if text}
            # The owner is a name, and so stays as it is written.
            written = name if len(plain) == len(name) else plain
            owner = written[slice(*found.span("owner"))].strip() if "owner" in words else None
            side = ("low" if words["side"][0] in "lL" else "high") if "side" in words else None
            kind = next(filter(words.get, _IN_PERCENT), None)
            number = float(words[kind].replace(",", ".")) * _IN_PERCENT[kind] if kind else 0
            return _Name(shows, owner or None, side, kind, number)
    return None


def _in_percent(name: _Name, siblings: Iterable[_Name]) -> float:
    """q0.5 is the median beside q0.9, and half a percent beside q99.5."""
    ranks = [sibling.number for sibling in siblings if sibling.kind in ("rank", "permille")]
    are_shares = max(ranks, default=0) <= 1 and min(ranks, default=0) < 1
    is_share = are_shares if name.kind == "rank" else name.kind == "level" and name.number < 1
    return round(name.number * (100 if is_share else 1), DECIMALS)


def _bounds_of(owner: str | None, columns: dict[str, _Name], beside_actuals: bool) -> Bounds:
    shows = max(name.shows for name in columns.values())
    bounds = Bounds(owner, is_model=shows == _MODEL, is_certain=shows >= _FORECAST)
    for column, name in columns.items():
        percent = _in_percent(name, columns.values())
        if name.side:
            bounds.intervals.setdefault(percent if name.kind else None, {}).setdefault(name.side, column)
        else:
            bounds.quantiles.setdefault(percent, column)
    for level, sides in list(bounds.intervals.items()):
        if len(sides) < 2 and not (bounds.is_certain and level):
            del bounds.intervals[level]
    ranks = sorted(bounds.quantiles) or [MEDIAN]
    if not bounds.is_certain and (ranks[-1] <= MEDIAN or (beside_actuals and ranks[0] >= MEDIAN)):
        bounds.quantiles = {}
    return bounds


def find_bounds(names: Iterable[str], beside_actuals: bool) -> list[Bounds]:
    """The bounds among some columns, by owner.

    Names that could be something else count only if they make a band: `q1` to `q4` do not, nor does a lone
    `cpu_p95` in a table of actuals.
    """
    by_owner: dict[str | None, dict[str, _Name]] = {}
    for column in names:
        if name := _parse(column):
            by_owner.setdefault(name.owner, {})[column] = name
    found = [_bounds_of(owner, columns, beside_actuals) for owner, columns in by_owner.items()]
    if any(bounds.columns and bounds.has_levels for bounds in found):
        for bounds in found:
            bounds.intervals.pop(None, None)
    # Beside a plain `p10`, an `error_p10` is about that forecast, and not another one.
    has_plain = any(bounds.owner is None and bounds.columns for bounds in found)
    return [b for b in found if b.columns and (b.is_model or b.owner is None or not has_plain)]


def quantile_named(text: str) -> float | None:
    """The quantile, in percent, that a cell such as `p10` or `q0.1` names."""
    name = _parse(text)
    return _in_percent(name, [name]) if name and name.kind in ("rank", "permille") else None
