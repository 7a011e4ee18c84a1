"""JSON Lines, written strictly and read as editors, shells and chat windows save it."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pipelines.common.errors import BandwatchError
from pipelines.common.files import write_whole
from pipelines.common.text import decode_text

# Blank space, code fences, byte-order marks of joined files, and the punctuation of a JSON list.
_BETWEEN_OBJECTS = re.compile(r"(?:[\s\ufeff\x1a,\[\]]|```\w*)*")


def write_objects(path: Path, objects: Iterable[dict[str, Any]]) -> None:
    write_whole(path, "".join(json.dumps(fields) + "\n" for fields in objects).encode())


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of the file, with the line on which it starts."""
    try:
        text, _ = decode_text(path.read_bytes())
    except OSError as error:
        raise BandwatchError(f"Cannot read {path}: {error.strerror}.") from None
    decoder = json.JSONDecoder(object_pairs_hook=_with_plain_keys)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            if text[start] != "{":
                raise ValueError("it does not start with {")
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
            raise BandwatchError(
                f"{path}, line {line}: not a JSON object ({cause}). Repair or remove the line."
            ) from None
        yield line, fields


def _with_plain_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = re.sub(r"[\s-]+", "_", key.strip().lower())
        if name in fields and fields[name] != value:
            raise ValueError(f"{key!r} has two values")
        fields[name] = value
    return fields
