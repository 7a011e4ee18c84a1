"""Names that users write in settings and arguments."""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def glob_regex(pattern: str) -> str:
    """Only `*` is special, unlike in fnmatch, since names hold brackets and question marks of their own."""
    return f"(?s:{'.*'.join(map(re.escape, pattern.split('*')))})"


def matches(pattern: str, name: str) -> bool:
    return re.fullmatch(glob_regex(pattern), name) is not None


def checked_timezone(name: str) -> str:
    """The IANA zone of that name. Raises ValueError if there is none."""
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use a name like 'Europe/Brussels'") from None
