"""The demo's own folder, which it alone may empty."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.files import write_whole
from pipelines.demo.story import LEAD_DAYS
from pipelines.settings.file import FILE_NAME
from pipelines.settings.model import STATE_FOLDER

_ADVICE = "Name a new or empty folder with --folder."
_FIRST_LINE = b"# Written by `bandwatch demo`, which replaces this file and the results each time it runs.\n"
# Only add to the end: an earlier demo's folder is known by having the start of these.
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
limit = 1370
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
    with ExitStack() as held:
        try:
            if folder.exists() and any(folder.iterdir()) and not _is_the_demos(settings_file):
                raise UsageError(f"{folder} is not the demo's own, so it was left alone. {_ADVICE}")
            folder.mkdir(parents=True, exist_ok=True)
            write_whole(settings_file, _FIRST_LINE + f'start_month = "{first_month}"\n'.encode() + _SETTINGS)
            held.enter_context(FileLock(folder / ".demo.lock", blocking=False))
            # Dagster's home stays, since the UI of an earlier demo may still be running on it.
            for path in (folder / STATE_FOLDER).glob("*"):
                if not path.is_dir():
                    path.unlink()
                elif path.name != "dagster":
                    shutil.rmtree(path)
        except Timeout:
            raise BandwatchError(f"Another demo is running in {folder}. {_ADVICE}") from None
        except OSError as error:
            raise BandwatchError(f"Cannot use {folder}: {error.strerror or error}. {_ADVICE}") from None
        yield settings_file


def _is_the_demos(settings_file: Path) -> bool:
    """Settings that the user has added to may be the start of a real set-up."""
    lines = settings_file.read_bytes().splitlines(keepends=True) if settings_file.is_file() else []
    return lines[:1] == [_FIRST_LINE] and _SETTINGS.startswith(b"".join(lines[2:]))
