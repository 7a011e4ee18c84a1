"""Text files to UTF-8."""

import codecs
import re
from pathlib import Path

from pipelines.common.errors import BandwatchError, UsageError

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_STARTS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "UTF-32",
    rb"\xff\xfe|\xfe\xff": "UTF-16",
    rb"(?:[^\0]\0){4}": "UTF-16LE",
    rb"(?:\0[^\0]){4}": "UTF-16BE",
}
# Western text has an accent here and there; other scripts fill whole words with such bytes.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|(?<![A-Za-z\x80-\xff])[\x80-\xff]{2,}(?![A-Za-z\x80-\xff])|\0")
_NOT_WINDOWS_1252 = re.compile(rb"[\x81\x8d\x8f\x90\x9d]")


def to_utf8(path: Path, data: bytes, fallback: str | None) -> tuple[bytes, tuple[str, ...]]:
    """The text without a byte-order mark, and the name of its encoding unless that is UTF-8."""
    encoding = next((name for start, name in _STARTS.items() if re.match(start, data)), None)
    if encoding is None:
        data = data.removeprefix(codecs.BOM_UTF8)
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            encoding = fallback or _western(path, data, error.start)
        else:
            return data, ()
    try:
        return data.decode(encoding).encode(), (encoding,)
    except UnicodeError:
        raise BandwatchError(f"{path} is not valid {encoding} text. Save it again as UTF-8.") from None


def _western(path: Path, data: bytes, first_fault: int) -> str:
    line = data.count(b"\n", 0, first_fault) + 1
    if not data[:first_fault].isascii():
        raise UsageError(
            f"{path}, line {line}: the text stops being UTF-8. Save it again as UTF-8, or give --encoding."
        )
    if not _NOT_WESTERN.search(data) and not _NOT_WINDOWS_1252.search(data):
        return "Windows-1252"
    from charset_normalizer import from_bytes

    likely = from_bytes(data[max(0, data.rfind(b"\n", 0, first_fault)) :][:100_000]).best()
    hint = f"; it may be {likely.encoding}" if likely else ", if it is text at all"
    raise UsageError(f"{path}, line {line}: the text is not UTF-8. Name its encoding with --encoding{hint}.")
