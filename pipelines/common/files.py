"""Writes a file whole or not at all."""

import uuid
from contextlib import suppress
from pathlib import Path

from pipelines.common.errors import BandwatchError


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
