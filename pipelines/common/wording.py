"""Numbers, months and names as a reader wants them."""

import calendar
import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from scoring.schema.levels import level_name

MISSING = "–"
# Control characters are not allowed in SVG, and direction overrides would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """The text with its unprintable characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float | None) -> str:
    """Three significant digits, or the whole part of a larger number."""
    if value is None:
        return MISSING
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"


def fixed(value: float | None, decimals: int = 2) -> str:
    return MISSING if value is None else f"{value:z,.{decimals}f}"


def percent(value_pct: float | None) -> str:
    """Rounded down like `coverage_pct`, so that 100% means all."""
    return MISSING if value_pct is None else f"{int(value_pct + 1e-9)}%"


def share(part: int, whole: int) -> str:
    """A share that reads 0% or 100% only when it is."""
    return "under 1%" if 0 < part * 100 < whole else percent(100 * part / whole)


def likely_range(lower: float | None, upper: float | None) -> str:
    if lower is None or upper is None:
        return MISSING
    decimals = 1 if upper - lower < 0.05 else 0
    return f"{100 * lower:.{decimals}f}–{100 * upper:.{decimals}f}%"


def band_name(target_pct: float, below_pct: float) -> str:
    """Such as `90% band` or `99% upper bound`."""
    name = level_name(target_pct, below_pct)
    return name if name.endswith("bound") else f"{name} band"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def month_name(month: str) -> str:
    return f"{calendar.month_name[int(month[5:])]} {month[:4]}"


def short_month(month: str) -> str:
    return calendar.month_abbr[int(month[5:])]


def listed(items: Sequence[str], most: int = 3) -> str:
    """`a`, `a and b`, or `a, b, c and 4 more`."""
    parts = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def shorten(text: str, width: int) -> str:
    """Cut the middle out of a text wider than `width` ordinary letters: names tend to differ at the ends."""
    text = visible(text)
    if len(text) * 2 <= width:
        return text
    widths = [_letter_width(char) for char in text]
    if sum(widths) <= width:
        return text
    head, tail = (sum(used < width / 2 for used in accumulate(side)) for side in (widths, widths[::-1]))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def _letter_width(char: str) -> float:
    if char in "MWmw@%" or unicodedata.east_asian_width(char) in "WF":
        return 1.8
    return 1 if char.isascii() and not char.isupper() else 1.3


def one_line(text: str, limit: int) -> str:
    """The text without line breaks or control characters, cut to `limit` characters."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
