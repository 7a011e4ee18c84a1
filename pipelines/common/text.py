"""Bytes as text, however an editor or a spreadsheet saved them."""

import math
import re

from charset_normalizer import from_bytes

_UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
_UNMARKED = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be", "cp1252"]


def decode_text(content: bytes, encoding: str | None = None) -> tuple[str, str] | None:
    """The text, with plain line ends, and its encoding: Unicode, else `encoding` or Windows-1252, or None."""
    match = from_bytes(
        content,
        cp_isolation=_UNICODE + ([encoding] if encoding else _UNMARKED),
        # However odd the text looks in it, an encoding that the user named is not doubted.
        threshold=math.inf if encoding else 0.2,
    ).best()
    return None if match is None else (re.sub("\r\n?", "\n", str(match)), match.encoding)
