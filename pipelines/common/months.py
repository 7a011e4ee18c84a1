"""Calendar months, written YYYY-MM, and their edges in a time zone. Such strings sort in time order."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pipelines.common import clock
from pipelines.common.errors import UsageError

MONTH = re.compile(r"(19|20|21)[0-9]{2}-(0[1-9]|1[0-2])")


def parse_month(text: str) -> str:
    if not MONTH.fullmatch(text):
        raise UsageError(f"{text!r} is not a month. Write it as YYYY-MM, such as 2026-03.")
    return text


def add_months(month: str, count: int) -> str:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + count, 12)
    return f"{year:04d}-{index + 1:02d}"


def month_range(first: str, last: str) -> list[str]:
    """The months from `first` to `last`, both included."""
    count = 12 * (int(last[:4]) - int(first[:4])) + int(last[5:]) - int(first[5:]) + 1
    return [add_months(first, step) for step in range(count)]


def month_bounds(month: str, timezone: str) -> tuple[datetime, datetime]:
    """The month's first instant and the next month's, in the time zone."""
    start = datetime(int(month[:4]), int(month[5:]), 1, tzinfo=ZoneInfo(timezone))
    return start, (start + timedelta(days=31)).replace(day=1)


def last_complete_month(timezone: str, now: datetime | None = None) -> str:
    local = (now or clock.now()).astimezone(ZoneInfo(timezone))
    return add_months(f"{local:%Y-%m}", -1)
