"""The windows of a PromQL query, such as the `[1h]` in `max_over_time(x[1h])`."""

import re

# Strings and comments come first, so that brackets inside them are passed over.
_WINDOW = re.compile(
    r"""
    "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*` | \#.*
    | \[ \s* (?P<length> (?:\d+(?:ms|[smhdwy]))+ )
    """,
    re.VERBOSE,
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


def fit_windows(query: str, step_seconds: float, seconds: int) -> str:
    """The query for a period of `seconds`. A window of one step follows it when the clocks change."""

    def fitted(token: re.Match[str]) -> str:
        return f"[{seconds}s" if seconds != step_seconds and _length(token) == step_seconds else token[0]

    return _WINDOW.sub(fitted, query).replace("$__interval", f"{seconds}s")


def longest_window(query: str) -> float:
    """In seconds. 0 if it has none."""
    return max(map(_length, _WINDOW.finditer(query)), default=0)


def _length(token: re.Match[str]) -> float:
    parts = re.findall(r"(\d+)(\D+)", token["length"] or "")
    return sum(int(count) * _SECONDS[unit] for count, unit in parts)
