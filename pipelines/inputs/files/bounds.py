"""Which of a table's columns make bands, and whose: the one grammar for the names of bounds.

A name has an owner, a side and a number, and may leave any of them out: `web_lower_80`, `lower`, `p10`.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipelines.inputs.files.text import Header

MEDIAN = 50.0
# Rounds away the error in 0.30000000000000004, and in a 32-bit 0.1.
DECIMALS = 4

_GAP, _JOIN = "[-_. ]{1,3}", "[-_. ]{0,3}"
# A model's name or a series'. R's packages put a dot before their own names.
_OWNER = rf"(?:\.(?=[a-z]))?(?:(?P<owner>.+?){_GAP})??"
_INTERVAL = rf"(?:(?:ci|pi|conf|interval){_JOIN})"
_SIDE = rf"(?P<side>lo|hi|low|high|lower|upper|lwr|upr|[lu](?=_?[5-9]\d))(?:{_JOIN}(?:bound|limit|ci|pi))?"
# Without a number, a mere `High` may be anything.
_LONG = "(?=lower|upper|lwr|upr)"
# A spreadsheet takes a name such as 0.025 for a number, and may save it as 2,5E-02.
_SHARE = r"0?[.,]\d+|\d(?:[.,]\d+)?e-0*[1-9]"
# Where a name cannot hold a point, as in SQL, 2.5 is written 2_5. R makes `X5.` of `5%`.
_NUMBER = (
    rf"(?:(?P<mark>p|ql?|quantile|percentile){_JOIN}|x)?"
    rf"(?P<digits>(?P<share>{_SHARE})|\d\d?(?:[.,]\d+)?|(?(mark)\d\d\d|100)|\d?[27]_5|(?:0|99)_\d+)"
    rf"(?P<unit> ?%|\.|(?:st|nd|rd|th)(?:{_JOIN}(?:percentile|quantile))?)?"
)
# The orders in which the parts come. The first that fits is taken.
_FORMS = (
    rf"{_OWNER}{_INTERVAL}?{_SIDE}{_JOIN}{_NUMBER}",  # M-lo-80, L95, lower_p10
    rf"{_OWNER}{_INTERVAL}?{_NUMBER}{_GAP}{_INTERVAL}?{_SIDE}",  # 80%_lower, web 0.8 lower
    rf"{_OWNER}{_NUMBER}(?(mark)|(?(unit)|(?(share)|(?!))))",  # q10, web 5%, 0.1; but no bare 10
    rf"{_OWNER}(?:{_INTERVAL}|{_LONG}){_SIDE}",  # web_lower, ci_low
    rf"{_LONG}{_SIDE}(?:{_JOIN}{_NUMBER})?{_GAP}(?P<owner>.+)",  # lower web, lower95(web)
    rf"{_OWNER}(?P<deviation>sd|std|st(?:d|andard)?{_JOIN}dev(?:iation)?|sigma|scale)",  # web_std
    rf"{_OWNER}(?P<sample>boot|sample|sim|simulation|path|draw|member|ens|(?<=_)s){_JOIN}\d+",  # pred_boot_7
)
_OF_MODEL = re.compile(rf".+(?:{_GAP}(?:lo|hi){_GAP}|-q-|_ql)[\d.,]+", re.IGNORECASE)
_OF_FORECAST = re.compile(rf"(?:(?:lo|hi){_GAP}|p)\d\d?(?:[.,_]\d+)?|{_SHARE}", re.IGNORECASE)
_POINTS = ("median", "", "mean", "forecast", "prediction", "pred")
_MEANS = ("loc", "mean", "mu", "", "forecast", "prediction", "pred", "predicted", "yhat")
_FEWEST_SAMPLES = 3
# The `y` of `y_q0.1` is what a tool writes for want of a name.
_NO_ONE = re.compile(
    r"(?i)y|y_?hat\d*|y_?pred|0|values?|actual|target|mean|forecasts?|pred\w*|quantiles?|coverage|intervals?"
    r"|ci|pi|band|bounds|range|hilo|conf\w*"
)


class BoundName(NamedTuple):
    owner: str | None
    part: str  # `low`, `high`, `quantile`, `deviation` or `sample`
    digits: str  # its number as it is written, if it has one
    is_marked: bool  # a letter or a word, as in `p10`, makes the number a quantile and not a level
    is_percent: bool  # a unit, as in `0.5%`, shows that the number is no share
    is_of_model: bool  # it is spelled as Nixtla spells a model's
    is_certain: bool  # nothing but a forecast is named like this


class Bounds(NamedTuple):
    """The columns that one owner's bands are made from: the first of these four kinds that it has."""

    owner: str | None
    quantiles: dict[float, str]  # by percent; the sides of an 80% interval are the quantiles 10 and 90
    sides: dict[str, str]  # the `low` and the `high` of an interval whose names give no level
    samples: list[str]  # a column for each sample path
    deviation: list[str]  # the standard deviation around the `point`, if there is one
    point: str | None
    is_model: bool
    is_certain: bool

    @property
    def columns(self) -> list[str]:
        return [*self.quantiles.values(), *self.sides.values(), *self.samples, *self.deviation]

    @property
    def has_levels(self) -> bool:
        return bool(self.quantiles.keys() - {MEDIAN})

    @property
    def names_something(self) -> bool:
        return self.owner is not None and not _NO_ONE.fullmatch(self.owner)


@lru_cache(maxsize=65536)
def parse_name(name: str) -> BoundName | None:
    # Brackets at the end only set a part off, as in `Low (P10)`.
    written = re.sub(r"\((.*)\)$", r" \1", name[:200])
    plain = unicodedata.normalize("NFKC", written)
    if not (found := next(filter(None, (re.fullmatch(form, plain, re.I) for form in _FORMS)), None)):
        return None
    words = {group: text for group, text in found.groupdict().items() if text}
    # The owner is a name, and so stays as it is written.
    owner = (written if len(plain) == len(written) else plain)[slice(*found.span("owner"))].strip()
    part = next((part for part in ("side", "deviation", "sample") if part in words), "quantile")
    part = ("low" if words["side"][0] in "lL" else "high") if part == "side" else part
    digits, is_of_model = re.sub("[,_]", ".", words.get("digits", "")), bool(_OF_MODEL.fullmatch(plain))
    is_certain = is_of_model or bool(_OF_FORECAST.fullmatch(plain))
    return BoundName(owner or None, part, digits, "mark" in words, "unit" in words, is_of_model, is_certain)


def _in_percent(name: BoundName, marked: Collection[float]) -> float:
    """The name's number in percent. The `marked` numbers beside it settle what kind of number it is."""
    number, small = float(name.digits), [each for each in marked if each < 1]
    if name.is_marked and re.fullmatch(r"\d\d\d", name.digits):
        # q025 is 2.5% beside q975, and 25% beside q075.
        return number / (10 if max(marked) > 100 else 1)
    is_share = number < 1 and not name.is_percent
    if name.is_marked and small and (is_share or max(marked) == 1):
        # q0.5 is the median beside q0.9 or a q50 that repeats it, and half a percent beside q99.5.
        is_mirrored = any(round(100 - each, DECIMALS) in marked for each in small)
        is_repeated = any(round(100 * each, DECIMALS) in marked for each in small)
        is_share = not is_mirrored and (max(marked) <= 1 or max(small) > 0.5 or is_repeated)
    return round(number * (100 if is_share else 1), DECIMALS)


def _quantile_of_side(name: BoundName, number: float, own: set[float], opposite: set[float]) -> float | None:
    """A number is the level if both sides have it, as in `lo_80` and `hi_80`, and otherwise the quantile."""
    sign = -1 if name.part == "low" else 1
    if number in opposite and not name.is_marked:
        return round(MEDIAN + sign * number / 2, DECIMALS)
    # Beside `High (P10)`, a `Low (P90)` is the value that is exceeded 90% of the time.
    if round(100 - number, DECIMALS) in opposite - own:
        return round(MEDIAN + sign * abs(number - MEDIAN), DECIMALS)
    return number if (name.is_marked or opposite - own) and sign * (number - MEDIAN) > 0 else None


def named_quantiles(texts: Iterable[str]) -> dict[str, float]:
    """The quantile, in percent, that each of one owner's names stands for. The others are left out."""
    names = {text: name for text in texts if (name := parse_name(text)) and name.digits}
    marked = {float(name.digits) for name in names.values() if name.is_marked}
    numbers = {text: _in_percent(name, marked) for text, name in names.items()}
    low, high = ({numbers[text] for text in names if names[text].part == side} for side in ("low", "high"))
    sides, found = {"low": (low, high), "high": (high, low)}, {}
    for text, name in names.items():
        if name.part not in sides:
            found[text] = numbers[text]
        elif (quantile := _quantile_of_side(name, numbers[text], *sides[name.part])) is not None:
            found[text] = quantile
    return found


def _bounds_of(names: dict[str, BoundName], header: Header, point: str | None, has_actual: bool) -> Bounds:
    """Names that could be something else count only if they make a band.

    `q1` to `q4` do not, nor does a lone `cpu_p95` in a table of actuals.
    """
    owner, is_certain = next(iter(names.values())).owner, any(name.is_certain for name in names.values())
    quantiles = {percent: column for column, percent in reversed(named_quantiles(names).items())}
    if 0 not in quantiles:
        quantiles.pop(100, None)
    plain = {name.part: column for column, name in reversed(names.items()) if not name.digits}
    has_sides = {"low", "high"} <= plain.keys() and quantiles.keys() <= {MEDIAN}
    sides = {side: plain[side] for side in ("low", "high") if has_sides}
    ranks = sorted(quantiles) or [MEDIAN]
    if not (is_certain or sides) and (ranks[-1] <= MEDIAN or (has_actual and ranks[0] >= MEDIAN)):
        quantiles = {}
    samples = [column for column, name in names.items() if name.part == "sample"]
    samples = samples if len(samples) >= _FEWEST_SAMPLES and not quantiles and not sides else []
    prefix = owner or ""
    # With degrees of freedom beside it, a scale is not that of a normal distribution.
    is_normal = "deviation" in plain and not (quantiles or sides or samples or header.find(f"{prefix} df"))
    own = header.find(*(f"{prefix} {word}" for word in (_MEANS if is_normal else _POINTS)))
    point = own if owner else point or own
    deviation = [plain["deviation"]] if is_normal and point else []
    is_model = any(name.is_of_model for name in names.values())
    return Bounds(owner, quantiles, sides, samples, deviation, point, is_model, is_certain)


def _precedence(bounds: Bounds) -> tuple[bool, ...]:
    """Bands that state their level come first, then plain sides, and then those that have to be made."""
    return bounds.has_levels, bool(bounds.sides), bool(bounds.samples or bounds.deviation)


def find_bounds(columns: Sequence[str], point: str | None, has_actual: bool) -> list[Bounds]:
    """The bounds among the `columns` that have no other meaning, by owner. `point` is the table's own."""
    by_owner: dict[str | None, dict[str, BoundName]] = {}
    for column in columns:
        if name := parse_name(column):
            by_owner.setdefault(name.owner, {})[column] = name
    header = Header([*columns, *filter(None, [point])])
    found = [_bounds_of(names, header, point, has_actual) for names in by_owner.values()]
    found = [bounds for bounds in found if bounds.columns or bounds.is_certain]
    best = max(map(_precedence, found), default=None)
    found = [bounds for bounds in found if _precedence(bounds) == best]
    # Beside a plain `p10`, an `error_p10` is about that forecast, and not another one.
    has_plain = any(bounds.owner is None for bounds in found)
    return [bounds for bounds in found if bounds.is_model or bounds.owner is None or not has_plain]
