"""The demo's own folder, which it alone may empty."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.demo.story import LEAD_DAYS
from pipelines.settings.file import FILE_NAME
from pipelines.settings.model import STATE_FOLDER

_FIRST_LINE = b"# Written by `bandwatch demo`, which replaces this file and the results each time it runs.\n"
_SETTINGS = f"""\
[scoring]
leads = ["{LEAD_DAYS}d"]
group_by = ["team"]
[watch]
enabled = true
settle = "0h"
[[series]]
name = "checkout-cpu"
owner = "Shop on-call"
limit = 1750
shortfall_cost = 2
idle_cost = 0.05
[[series]]
name = "search-queries"
owner = "Platform on-call"
limit = 24000
shortfall_cost = 0.1
idle_cost = 0.004
""".encode()


@contextmanager
def fresh_folder(folder: Path, first_month: str) -> Iterator[Path]:
    """Hold the folder, cleared of an earlier demo's results. Yields its settings file."""
    settings_file = folder / FILE_NAME
    try:
        if folder.exists() and any(folder.iterdir()) and not _is_the_demos(settings_file):
            raise UsageError(
                f"{folder} holds files or settings that are not the demo's, so it was left alone. "
                "Name a new or empty folder with --folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(settings_file, _FIRST_LINE + f'start_month = "{first_month}"\n'.encode() + _SETTINGS)
        lock = FileLock(folder / ".demo.lock", blocking=False).acquire()
    except Timeout:
        raise BandwatchError(f"Another demo is running in {folder}. Wait for it, or use --folder.") from None
    except OSError as error:
        raise BandwatchError(f"Cannot use {folder}: {error.strerror}. Name another with --folder.") from None
    with lock:
        _clear(folder / STATE_FOLDER)
        yield settings_file


def _is_the_demos(settings_file: Path) -> bool:
    """Settings that the user has added to may be the start of a real set-up."""
    lines = settings_file.read_bytes().splitlines(keepends=True) if settings_file.is_file() else []
    return lines[:1] == [_FIRST_LINE] and _SETTINGS.startswith(b"".join(lines[2:]))


def _clear(state: Path) -> None:
    """Dagster's home stays, since the UI of an earlier demo may still be running on it."""
    try:
        for path in state.glob("*"):
            if not path.is_dir():
                path.unlink()
            elif path.name != "dagster":
                shutil.rmtree(path)
    except OSError as error:
        raise BandwatchError(
            f"Cannot clear {state}: {error.strerror or error}. Name another with --folder."
        ) from None
