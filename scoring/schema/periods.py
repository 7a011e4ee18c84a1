"""Lengths of periods, in microseconds. A month has no fixed length, so its average stands for it."""

import re

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 2_629_746 * SECOND
_UNITS = {"mo": MONTH, "w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}


def parse_length(text: str) -> int:
    """Read a period's length, such as `15m`, `1d`, `1w` or `3mo`. Raises ValueError past a year."""
    match = re.fullmatch(r"([1-9]\d{0,6}) ?(mo|[smhdw])", text.strip())
    if not match or int(match[1]) * _UNITS[match[2]] > 12 * MONTH:
        raise ValueError(
            f"{text!r} is not a period's length; write a whole number and s, m, h, d, w or mo, "
            "such as '1d' or '1mo', up to a year"
        )
    return int(match[1]) * _UNITS[match[2]]


def length_name(length: float) -> str:
    """A length as a setting would have it, in the largest unit that divides it: `1w`, `90m`."""
    unit = next((unit for unit, size in _UNITS.items() if length % size == 0), "s")
    return f"{length / _UNITS[unit]:.8g}{unit}"
