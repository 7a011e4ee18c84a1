"""Durations, leads and lengths of periods, as settings write them.

Lengths are in microseconds. A month has no fixed length, so its average stands for it.
"""

import re
from datetime import timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 2_629_746 * SECOND
_UNITS = {"mo": MONTH, "w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}


def _split(text: str) -> tuple[float, str]:
    """The number and the unit, which is empty if the text is no duration."""
    match = re.fullmatch(r"([-+]?\d{1,7}(?:\.\d+)?) ?(mo|[smhdw])", text.strip())
    return (float(match[1]), match[2]) if match else (0, "")


def parse_duration(text: str) -> timedelta:
    """Read a duration such as `90m`, `-12h` or `1.5d`."""
    amount, unit = _split(text)
    if unit in ("", "mo"):
        raise ValueError(f"{text!r} is not a duration; write a number and s, m, h, d or w, such as '-12h'")
    return amount * timedelta(microseconds=_UNITS[unit])


def parse_length(text: str) -> int:
    """Read a period's length, such as `15m`, `1d`, `1w` or `3mo`. Raises ValueError past a year."""
    amount, unit = _split(text)
    if amount < 1 or amount % 1 or amount * _UNITS[unit] > 12 * MONTH:
        raise ValueError(
            f"{text!r} is not a period's length; write a whole number and s, m, h, d, w or mo, "
            "such as '1d' or '1mo', up to a year"
        )
    return int(amount) * _UNITS[unit]


def lead_key(lead: str) -> tuple[int, bool]:
    """What makes two leads the same: their length, and whether the calendar counts it.

    It counts whole days and weeks above zero. So `4w` is `28d`, but `672h` is not.
    """
    length = parse_duration(lead) // timedelta(microseconds=1)
    return length, length > 0 and length % DAY == 0 and _split(lead)[1] in ("d", "w")


def length_name(length: float) -> str:
    """A length as a setting would have it, in the largest unit that divides it: `1w`, `90m`."""
    unit = next((unit for unit, size in _UNITS.items() if length % size == 0), "s")
    return f"{length / _UNITS[unit]:.8g}{unit}"
