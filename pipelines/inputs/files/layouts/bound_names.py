"""The one grammar for the names of bounds, however a tool spells them.

A name has an owner, a side and a number, and may leave any of them out: `web_lower_80`, `lower`, `p10`.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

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


class BoundName(NamedTuple):
    """The parts of a column's name.

    Attributes:
        part: `low` or `high` for a side; or else `quantile`, `deviation` or `sample`.
        digits: Its number as it is written, if it has one.
        is_marked: A letter or a word, as in `p10`, makes the number a quantile and not a level.
        is_percent: A unit, as in `0.5%`, shows that the number is no share.
        is_of_model: It is spelled as Nixtla spells a model's.
        is_certain: Nothing but a forecast is named like this.
    """

    owner: str | None
    part: str
    digits: str
    is_marked: bool
    is_percent: bool
    is_of_model: bool
    is_certain: bool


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
    sides = {"low": (low, high), "high": (high, low)}
    found = {
        text: _quantile_of_side(names[text], number, *sides[part]) if part in sides else number
        for text, number in numbers.items()
        if (part := names[text].part)
    }
    return {text: quantile for text, quantile in found.items() if quantile is not None}
