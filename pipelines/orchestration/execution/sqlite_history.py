"""Spares a run most of its waits for the disk, where Dagster keeps its history in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import sqlalchemy as sa


@contextmanager
def syncing_at_the_end(home: Path) -> Iterator[None]:
    """Sync the SQLite files of the instance in `home` when the block ends, and not for each event.

    Dagster connects anew each time, and SQLite syncs at every commit and whenever a file's last connection
    closes: 950 times in a first run, or a third of a second on a fast disk. Now a power cut may lose the
    run's last events, but damages nothing.
    """
    folders, held = {home.resolve() / "history", home.resolve() / "schedules"}, set()

    def hold_open(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            _, _, file = connection.execute("PRAGMA database_list").fetchone()
            if folders.intersection(Path(file).parents):
                connection.execute("PRAGMA synchronous = NORMAL")
                if file not in held:
                    held.add(file)
                    idle = stack.enter_context(closing(sqlite3.connect(file, 30, check_same_thread=False)))
                    idle.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master")

    with ExitStack() as stack:
        sa.event.listen(sa.Pool, "connect", hold_open)
        stack.callback(sa.event.remove, sa.Pool, "connect", hold_open)
        yield
