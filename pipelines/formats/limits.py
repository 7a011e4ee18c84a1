"""How much is read at once. Everything is held in memory, so more is refused before it is read."""

from pipelines.common.errors import BandwatchError

MEGABYTE = 10**6
MAX_FILE_BYTES = 1000 * MEGABYTE
MAX_ROWS = 20_000_000


def check_bytes(label: object, size: int, limit: int) -> None:
    if size > limit:
        raise BandwatchError(
            f"{label} is over the limit of {limit // MEGABYTE:,} MB for this kind of file. "
            "Split it, or save it as Parquet."
        )


def check_rows(label: object, count: int) -> None:
    if count > MAX_ROWS:
        raise BandwatchError(
            f"{label} goes over the limit of {MAX_ROWS:,} rows for one command. "
            "Load the data in parts, such as a month at a time."
        )
