"""Reads a file's text however it was saved, and writes a file whole or not at all."""

import re
import uuid
from contextlib import suppress
from pathlib import Path

from pipelines.common.errors import BandwatchError


def decode_text(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, with plain line ends, and its encoding: Unicode, or else `encoding` or Windows-1252."""
    from bs4 import UnicodeDammit

    # Given no bytes, it would log that it could not decode them.
    decoded = UnicodeDammit(content or b"\n", user_encodings=["utf-8", encoding or "cp1252"])
    return re.sub("\r\n?", "\n", decoded.unicode_markup or ""), decoded.original_encoding or "utf-8"


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` with `content`. After a failure, what was there is still there."""
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if path.is_char_device() or path.is_fifo():
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise BandwatchError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
