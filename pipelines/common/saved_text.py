"""Settings and queries, however an editor saved them."""

import re

from charset_normalizer import from_bytes


def decode_text(content: bytes) -> str | None:
    """UTF-8, UTF-16 or Windows-1252, with plain line ends. None if it is none of these."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        if not (match := from_bytes(content, cp_isolation=["utf_16", "cp1252"]).best()):
            return None
        text = str(match)
    return re.sub(r"\r\n?", "\n", text)
