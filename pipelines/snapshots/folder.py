"""The place where snapshots and the results of single steps are kept: any path that fsspec can open."""

import pickle
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import IO, Any

import fsspec

from pipelines.errors import BandwatchError, UsageError
from pipelines.settings import Settings

# Pruning removes nothing else, in case the folder has other uses.
_OWN_FILE = re.compile(r"/(\d{4}-\d\d|steps)/[^/]+\.(parquet|pickle|draft)$")


class SnapshotFolder:
    """Names are relative to the folder, which workers may have mounted in different places."""

    def __init__(self, settings: Settings) -> None:
        self._place = f"{settings.execution.snapshots.rstrip('/')}/{settings.deployment}"
        self._keep = timedelta(days=settings.execution.keep_snapshots_days)

    @contextmanager
    def _opened(self, what: str) -> Iterator[tuple[fsspec.AbstractFileSystem, str]]:
        try:
            files, root = fsspec.url_to_fs(self._place)
        except (ImportError, ValueError) as error:
            raise UsageError(f"Cannot use execution.snapshots = {self._place}: {error}") from None
        # Object stores cache listings, which would hide what another worker has written.
        files.invalidate_cache()
        try:
            yield files, root
        except OSError as error:
            raise BandwatchError(
                f"Cannot {what} a snapshot in {self._place}: {error.strerror or error}. "
                "Check execution.snapshots, its permissions and its free space, then run the month again."
            ) from None

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """The file gets its name only once it is whole."""
        with self._opened("write") as (files, root):
            parent = f"{root}/{name.partition('/')[0]}"
            draft = f"{parent}/{uuid.uuid4().hex}.draft"
            files.makedirs(parent, exist_ok=True)
            try:
                with files.open(draft, "wb") as file:
                    yield file
                files.mv(draft, f"{root}/{name}")
            finally:
                with suppress(OSError):
                    files.rm_file(draft)

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with self._opened("read") as (files, root), files.open(f"{root}/{name}", "rb") as file:
            yield file

    def names(self, subfolder: str) -> list[str]:
        with self._opened("find") as (files, root):
            return sorted(
                f"{subfolder}/{path.rpartition('/')[2]}" for path in files.find(f"{root}/{subfolder}")
            )

    def save_step(self, key: str, value: Any) -> None:
        with self.writing(f"steps/{key}.pickle") as file:
            pickle.dump(value, file, protocol=5)

    def load_step(self, key: str) -> Any:
        with self.reading(f"steps/{key}.pickle") as file:
            return pickle.load(file)

    def prune(self) -> None:
        """Remove what is older than `keep_snapshots_days`. Another run may be doing the same."""
        with self._opened("remove") as (files, root):
            for path in files.find(root):
                with suppress(FileNotFoundError):
                    if _OWN_FILE.search(path) and files.modified(path) < datetime.now(UTC) - self._keep:
                        files.rm_file(path)
