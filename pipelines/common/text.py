"""Bytes as text, however an editor or a spreadsheet saved them."""

import re


def decode_text(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, with plain line ends, and its encoding: Unicode, or else `encoding` or Windows-1252."""
    from bs4 import UnicodeDammit

    # Given no bytes, it would log that it could not decode them.
    decoded = UnicodeDammit(content or b"\n", user_encodings=["utf-8", encoding or "cp1252"])
    return re.sub("\r\n?", "\n", decoded.unicode_markup or ""), decoded.original_encoding or "utf-8"
