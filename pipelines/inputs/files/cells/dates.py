"""The ways people spell a day. A week, a month, a quarter or a year means its first day."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

ORDERS = ("day-first", "month-first")
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
# A list for `strptime`, since dateutil guesses: it reads `Mar-26` as 26 March, and `45 Mar` as March 2045.
_PLAIN_FORMATS = (
    *("%Y %m %d", "%Y %m", "%Ym%m", "%m %Y"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d %b %y", "%b %d %y", "%d%b%Y", "%b%Y", "%Y%b"),
)
_MONTH_ENDING = r"(?<=[a-z]{3})(r?uary|ch|il|e|y|ust|t?ember|t|ober)(?![a-z])"
# A two-digit year after hyphens is left out: 26-03-04 may as well start with its year.
_YEAR_LAST = r"\d\d?[-/. ]+\d\d?([-/. ]+\d{4}|[/.]\d\d)\.?"
_LABEL = r"(?P<unit>[qhw])(?:eek |k)?(?P<number>\d\d?)"
_YEAR_THEN_LABEL = rf"(?P<year>\d{{4}}) ?{_LABEL}(?: (?P<weekday>[1-7]))?"
_LABEL_THEN_YEAR = rf"{_LABEL} (?P<year>\d{{4}}|\d\d)"
# As Excel shows a month.
SHORT_MONTH = r"[a-z]{3}(?:-| ?'| )\d\d"


def _start_of_label(words: str) -> datetime | None:
    """The first day of a quarter, a half or an ISO week, as in `2026 q3`, `q3 26` and `2026 w10 1`."""
    if not (label := re.fullmatch(_YEAR_THEN_LABEL, words) or re.fullmatch(_LABEL_THEN_YEAR, words)):
        return None
    year, unit, number = int(("20" + label["year"])[-4:]), label["unit"], int(label["number"])
    with suppress(ValueError):
        if unit == "w":
            return datetime.fromisocalendar(year, number, int(label.groupdict().get("weekday") or 1))
        return datetime(year, (number - 1) * (3 if unit == "q" else 6) + 1, 1)
    return None


def _first_fit(words: str, *formats: str) -> datetime | None:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(words, spelling)
    return None


@lru_cache(maxsize=65536)
def read_day(text: str) -> tuple[datetime | None, datetime | None]:
    """The day that lower-case `text` means in each of `ORDERS`, or None."""
    text = re.sub(r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", r"\1", text)  # as pandas writes a week
    words = re.sub(rf"{_WEEKDAY}|(?<=\d)(st|nd|rd|th)\b|[-/.,'年月日]", " ", text)
    words = " ".join(re.sub(_MONTH_ENDING, "", words).split())
    if re.fullmatch(_YEAR_LAST, text):
        return _first_fit(words, "%d %m %Y", "%d %m %y"), _first_fit(words, "%m %d %Y", "%m %d %y")
    if re.fullmatch(SHORT_MONTH, text):
        day = _first_fit(words, "%b %y")
    elif re.fullmatch(r"\d{8}", words):
        day = _first_fit(words, "%Y%m%d")
    else:
        day = _start_of_label(words) or _first_fit(words, *_PLAIN_FORMATS)
    return day, day


def proven_order(texts: list[str]) -> str | None:
    """The order that the days themselves show: by a day past the 12th, or by the dots of 03.04.2026."""
    days = [read_day(text) for text in texts]
    day_first = sum(first is not None and second is None for first, second in days)
    month_first = sum(first is None and second is not None for first, second in days)
    if day_first or month_first:
        return ORDERS[day_first < month_first]
    dotted = [text.count(".") >= 2 for text, (a, b) in zip(texts, days, strict=True) if a != b]
    return ORDERS[0] if dotted and all(dotted) else None
