"""Names that users write in settings and arguments."""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special, since names hold brackets and task marks of their own."""
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.DOTALL) is not None


def checked_timezone(name: str) -> str:
    """The IANA zone of that name. Raises ValueError if there is none."""
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use a name like 'Europe/Brussels'") from None
