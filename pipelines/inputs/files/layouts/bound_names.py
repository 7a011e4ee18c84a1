"""Columns that are named for a quantile or for a side of an interval, however a tool spells that."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

MEDIAN = 50.0
# Rounds away the error in 0.30000000000000004, and in a 32-bit 0.1.
DECIMALS = 4

_GAP = r"[-_. ]"
# A spreadsheet takes a name such as 0.025 for a number, and may save it as 2,5E-02.
_SHARE = r"0?[.,]\d+|\d(?:[.,]\d+)?e-0*[1-9]"
_LEVEL = r"\d\d?(?:[.,]\d+)?"
_SIDE = r"(?P<side>lo|hi|low|high|lower|upper|lwr|upr)"
_END = rf"(?P<side>lower|upper|lwr|upr)(?:{_GAP}?(?:bound|limit|ci))?"
# Any of these may follow the name of its owner: a model, or a series.
_SPELLINGS = [
    re.compile(rf"(?:(?P<owner>.+?){_GAP})??(?:{spelling})", re.IGNORECASE)
    for spelling in (
        rf"{_SIDE}{_GAP}?(?P<level>{_LEVEL}|100) ?%?",  # Lo 80, M-lo-80, upper_0.95
        rf"(?P<level>{_LEVEL}) ?%?{_GAP}{_SIDE}",  # 80%_lower, web 0.8 lower
        rf"(?P<mark>p|q|ql|quantile|percentile){_GAP}?(?P<rank>{_LEVEL}|(?!100)\d\d\d)",  # q10, M_ql0.1
        rf"(?P<percent>{_LEVEL})(?: ?%|(?:st|nd|rd|th)(?:{_GAP}?(?:percentile|quantile))?)",  # 5.0%, 10th
        rf"X(?P<percent>{_LEVEL})\.",  # what R makes of 5%
        rf"X?(?P<share>{_SHARE})",  # 0.1
        rf"\.?(?:ci|pi|conf){_GAP}?{_SIDE}",  # ci_low
        _END,  # lower, web_lower
    )
] + [re.compile(rf"{_END}{_GAP}(?P<owner>.+)", re.IGNORECASE)]  # lower web
_OF_A_MODEL = re.compile(rf".+(?:{_GAP}(?:lo|hi){_GAP}|-q-|_ql)[\d.]+", re.IGNORECASE)
_UNMISTAKABLE = re.compile(rf"p{_LEVEL}|{_SHARE}|(?:lo|hi){_GAP}[\d.]+", re.IGNORECASE)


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
def _parse(name: str) -> dict[str, str] | None:
    plain = unicodedata.normalize("NFKC", name[:200])
    found = next(filter(None, (spelling.fullmatch(plain) for spelling in _SPELLINGS)), None)
    if not found:
        return None
    parts = {part: text for part, text in found.groupdict().items() if text}
    # The owner is a name, and so stays as it is written.
    return parts | {"owner": name[slice(*found.span("owner"))]} if len(plain) == len(name) else parts


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _in_percent(parts: dict[str, str], siblings: list[dict[str, str]]) -> float:
    if "rank" not in parts:
        return _number(parts["percent"]) if "percent" in parts else 100 * _number(parts["share"])
    if re.fullmatch(r"\d\d\d", parts["rank"]):  # q025, q975
        return _number(parts["rank"]) / 10
    # q0.5 is the median beside q0.9, and half a percent beside q99.5.
    ranks = [_number(sibling["rank"]) for sibling in siblings if "rank" in sibling]
    return _number(parts["rank"]) * (100 if max(ranks) <= 1 and min(ranks) < 1 else 1)


def _bounds_of(owner: str | None, columns: dict[str, dict[str, str]]) -> Bounds:
    bounds = Bounds(owner, is_model=any(map(_OF_A_MODEL.fullmatch, columns)))
    bounds.is_certain = bounds.is_model or any(map(_UNMISTAKABLE.fullmatch, columns))
    for column, parts in columns.items():
        if "side" not in parts:
            bounds.quantiles.setdefault(round(_in_percent(parts, list(columns.values())), DECIMALS), column)
            continue
        level = _number(parts["level"]) if "level" in parts else None
        level = level and round(100 * level if level < 1 else level, DECIMALS)
        side = "low" if parts["side"][0] in "lL" else "high"
        bounds.intervals.setdefault(level, {}).setdefault(side, column)
    return bounds


def find_bounds(names: Iterable[str], beside_actuals: bool) -> list[Bounds]:
    """The bounds among some columns, by owner.

    Names that could be something else count only if they make a band: `q1` to `q4` do not, nor does a lone
    `cpu_p95` in a table of actuals.
    """
    by_owner: dict[str | None, dict[str, dict[str, str]]] = {}
    for name in names:
        if parts := _parse(name):
            by_owner.setdefault(parts.get("owner", "").strip() or None, {})[name] = parts
    found = [_bounds_of(owner, columns) for owner, columns in by_owner.items()]
    for bounds in found:
        bounds.intervals = {
            level: sides
            for level, sides in bounds.intervals.items()
            if len(sides) == 2 or (bounds.is_certain and level)
        }
        ranks = sorted(bounds.quantiles) or [MEDIAN]
        if not bounds.is_certain and (ranks[-1] <= MEDIAN or (beside_actuals and ranks[0] >= MEDIAN)):
            bounds.quantiles = {}
    found = [bounds for bounds in found if bounds.columns]
    if any(bounds.has_levels for bounds in found):
        for bounds in found:
            bounds.intervals.pop(None, None)
    # Beside a plain `p10`, an `error_p10` is about that forecast, and not another one.
    has_plain = any(bounds.owner is None and bounds.columns for bounds in found)
    return [b for b in found if b.columns and (b.is_model or b.owner is None or not has_plain)]


def quantile_named(text: str) -> float | None:
    """The quantile, in percent, that a cell such as `p10` or `q0.1` names."""
    parts = _parse(text)
    return _in_percent(parts, [parts]) if parts and "mark" in parts else None
