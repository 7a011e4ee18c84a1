"""The place where snapshots and the results of single steps are kept: any path that fsspec can open."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from pipelines.common import clock
from pipelines.common.errors import BandwatchError, TransientError, UsageError
from pipelines.common.months import add_months, last_complete_month
from pipelines.settings.model import Settings

# Pruning removes nothing else, in case the folder has other uses.
_RUN_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_OWN_FILE = re.compile(
    rf"\d{{4}}-\d\d/\w+-\d{{8}}T\d+-{_RUN_ID}\.parquet"
    rf"|steps/{_RUN_ID}-[^/]+"
    r"|days/(?P<month>\d{4}-\d\d)-\w+-\d{4}-\d\d-\d\d\.parquet"
    r"|(\d{4}-\d\d|steps|days)/[0-9a-f]{32}\.draft"
)
_OBJECT_STORES = re.compile(r"(\w+::)*(s3a?|gs|gcs|abfss?|az)://")


class SnapshotFolder:
    """Names are relative to the folder, which workers may have mounted in different places."""

    def __init__(self, settings: Settings) -> None:
        self._place = f"{settings.execution.snapshots.rstrip('/')}/{settings.deployment}"
        self._keep = timedelta(days=settings.execution.keep_snapshots_days)
        self._timezone, self._months_checked = settings.timezone, settings.schedule.look_back_months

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
        except (BandwatchError, MemoryError):
            raise
        except Exception as error:
            # A remote store's client has error types of its own, and its trouble may pass.
            remote = not isinstance(files, LocalFileSystem)
            if not (remote or isinstance(error, OSError)):
                raise
            passing = remote and not isinstance(error, PermissionError | FileNotFoundError)
            cause = getattr(error, "strerror", None) or error
            raise (TransientError if passing else BandwatchError)(
                f"Cannot {what} a snapshot in {self._place}: {cause}. "
                "Check execution.snapshots, its permissions and its free space, then run the month again."
            ) from None

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """The file gets its name only once it is whole."""
        with self._opened("write") as (files, root):
            parent = f"{root}/{name.partition('/')[0]}"
            draft = f"{parent}/{uuid.uuid4().hex}.draft"
            # Object stores have no folders, and s3fs would try to create the bucket.
            if not _OBJECT_STORES.match(self._place):
                files.makedirs(parent, exist_ok=True)
            try:
                with files.open(draft, "wb") as file:
                    yield file
                files.mv(draft, f"{root}/{name}")
            except BaseException:
                with suppress(Exception):
                    files.rm_file(draft)
                raise

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with self._opened("read") as (files, root), files.open(f"{root}/{name}", "rb") as file:
            yield file

    def names(self, subfolder: str) -> list[str]:
        with self._opened("find") as (files, root):
            return sorted(
                f"{subfolder}/{path.rpartition('/')[2]}" for path in files.find(f"{root}/{subfolder}")
            )

    def prune(self) -> None:
        """Remove what is older than `keep_snapshots_days`, except the days of months that are still checked.

        Another run may be doing the same.
        """
        oldest_checked = add_months(last_complete_month(self._timezone), -self._months_checked)
        with self._opened("remove") as (files, root):
            for path in files.find(root):
                own = _OWN_FILE.fullmatch(path.removeprefix(f"{root}/"))
                if not own or (own["month"] and own["month"] >= oldest_checked):
                    continue
                with suppress(FileNotFoundError):
                    if files.modified(path) < clock.now() - self._keep:
                        files.rm_file(path)
