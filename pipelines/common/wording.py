"""Numbers, months and names as a reader wants them."""

import calendar
import re
import shlex
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date
from itertools import accumulate, chain
from zlib import crc32

MISSING = "–"
_NAME_WIDTH = 60
# A terminal would obey control characters, SVG forbids them, and direction overrides reorder what follows.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters spelled out, but for those in `keep`."""
    return UNPRINTABLE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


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


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def month_name(month: str) -> str:
    return f"{calendar.month_name[int(month[5:])]} {month[:4]}"


def short_month(month: str) -> str:
    return calendar.month_abbr[int(month[5:])]


def month_arguments(months: Sequence[str]) -> str:
    """The options that choose these months, for a command that a message suggests."""
    return f"--month {months[0]}" if len(months) == 1 else f"--from {months[0]} --to {months[-1]}"


def short_day(day: date) -> str:
    return f"{day.day} {calendar.month_abbr[day.month]}"


def listed(items: Sequence[str], most: int = 3, between: str = ", ") -> str:
    """`a`, `a and b`, or `a, b, c and 4 more`. It never hides just one."""
    parts = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else list(items)
    return " and ".join(filter(None, [between.join(parts[:-1]), *parts[-1:]]))


def command(words: str, *arguments: str, **options: object) -> str:
    """A `bandwatch` command, quoted for pasting into a shell. Options that are None are left out."""
    given = {f"--{name}": str(value) for name, value in options.items() if value is not None}
    flags, looks_like_a_flag = chain(*given.items()), any(one.startswith("-") for one in arguments)
    rest = [*flags, "--", *arguments] if looks_like_a_flag else [*arguments, *flags]
    return shlex.join(["bandwatch", *words.split(), *rest])


def one_line(text: str, width: int) -> str:
    """The text without line breaks, and no longer than `width` characters."""
    return shorten(" ".join(text.split()), width, lambda _: 1)


def short_name(name: str) -> str:
    """An agent or a series, fit for a sentence. A checksum stands for what is cut, to tell them apart."""
    if len(name) <= _NAME_WIDTH:
        return one_line(name, _NAME_WIDTH)
    return one_line(name, _NAME_WIDTH - 5).replace("…", f"…{crc32(ascii(name).encode()) % 16**4:04x}…", 1)


def short_names(names: Iterable[str], most: int = 3) -> str:
    """Agents or series, each once and in the order given, fit for a sentence."""
    return listed([short_name(name) for name in dict.fromkeys(names)], most)


def which_series(names: Collection[str]) -> str:
    """The only one's name, or else how many they are, so that no team reads another's."""
    return short_name(*names) if len(names) == 1 else f"{len(names):,} series"


def _letter_width(char: str) -> float:
    if char in "MWmw@%" or unicodedata.east_asian_width(char) in "WF":
        return 1.8
    return 1 if char.isascii() and not char.isupper() else 1.3


def shorten(text: str, width: int, letter_width: Callable[[str], float] = _letter_width) -> str:
    """Cut the middle out of a text wider than `width` ordinary letters: names tend to differ at the ends."""
    text = printable(text)
    if len(text) * 2 <= width:
        return text
    widths = [letter_width(char) for char in text]
    if sum(widths) <= width:
        return text
    head, tail = (sum(used < width / 2 for used in accumulate(side)) for side in (widths, widths[::-1]))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def shorten_apart(names: Sequence[str], width: int) -> list[str]:
    """Shorten a few names. Those that would read alike show the place where they differ instead."""
    short = {name: shorten(name, width) for name in names}

    def tell_apart(name: str) -> str:
        twins = [other for other in short if other != name and short[other] == short[name]]
        differs_at = (at for at in range(len(name)) if all(name[: at + 1] != one[: at + 1] for one in twins))
        start = max(next(differs_at, len(name)) - width // 3, 0)
        return shorten(f"…{name[start : start + 2 * width // 3]}…", width) if twins else short[name]

    return [tell_apart(name) for name in names]
