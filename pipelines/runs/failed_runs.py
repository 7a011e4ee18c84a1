"""Raises `run_failed` however a command's run ends: by bad settings, an error, a signal or a kill.

A killed process can report nothing. So each run holds a locked file while it lasts, much like a PID file.
A file that is still there but no longer locked shows that its run was killed.
"""

import signal
import socket
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from pipelines.alerts.sending import outage_alerting, report_failed_run
from pipelines.common.errors import BandwatchError, StoppedError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import last_complete_month
from pipelines.runs.monitor import Monitor
from pipelines.settings.file import load_settings, salvage_settings
from pipelines.settings.model import Settings

_RUN_FILES = "running"


def load_settings_or_alert(
    path: Path | None, month: str | None = None, notify: bool | None = None
) -> Settings:
    """Load the settings. If they are wrong, raise `run_failed` on each channel whose own are whole."""
    try:
        return load_settings(path)
    except UsageError as error:
        with suppress(UsageError):
            usable = salvage_settings(path)
            month = month or last_complete_month(usable.timezone)
            # The address of the results store may be what is wrong.
            report_failed_run(outage_alerting(usable), month, error, notify)
        raise


@contextmanager
def alert_on_failure(monitor: Monitor, month: str, notify: bool | None) -> Iterator[None]:
    """Raise `run_failed` if the work fails. After Ctrl-C nobody is notified: whoever pressed it knows."""
    folder = monitor.settings.state_folder
    file = folder / _RUN_FILES / f"{month}.{notify}.{uuid.uuid4().hex}"
    with _interrupt_on_sigterm() as was_ctrl_c:
        try:
            with _lock_then_remove(file):
                write_whole(file, b"")
                try:
                    yield
                finally:
                    # This run's outcome is newer than that of the month's killed ones.
                    list(_take_stale_run_files(folder, month))
        except (Exception, KeyboardInterrupt) as error:
            failure = StoppedError(month) if isinstance(error, KeyboardInterrupt) else error
            if not isinstance(failure, BandwatchError):
                cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0].rstrip(".")
                failure = BandwatchError(
                    f"The run for {month} failed outside its steps, with {cause}. Check that {folder} and "
                    "Dagster's storage can be written, have room and are not damaged."
                )
            report_failed_run(monitor.alerting, month, failure, False if was_ctrl_c() else notify)
            raise failure from None


def report_killed_runs(monitor: Monitor) -> None:
    """Raise `run_failed` for each command's run on this machine that was killed."""
    cause = "Its process was killed, as happens when memory runs out or the machine restarts."
    for file in _take_stale_run_files(monitor.settings.state_folder, "*"):
        month, notify, _ = file.name.split(".")
        report_failed_run(monitor.alerting, month, cause, {"True": True, "False": False}.get(notify))


@contextmanager
def _interrupt_on_sigterm() -> Iterator[Callable[[], bool]]:
    """Turn SIGTERM into KeyboardInterrupt, and yield a function that says whether it was Ctrl-C instead."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: False
        return
    # Dagster puts in one handler for both signals, but Python still writes their numbers to this socket.
    reader, writer = socket.socketpair()
    with reader, writer, ExitStack() as restore:
        writer.setblocking(False)
        previous = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        restore.callback(signal.set_wakeup_fd, previous)
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))

        def was_ctrl_c() -> bool:
            writer.shutdown(socket.SHUT_WR)
            return signal.SIGINT in reader.recv(4096)

        yield was_ctrl_c


def _take_stale_run_files(folder: Path, month: str) -> Iterator[Path]:
    """Yield the files of killed runs, and remove each once the caller has dealt with it."""
    for file in sorted((folder / _RUN_FILES).glob(f"{month}.*.{'?' * 32}")):
        # A live run's lock raises filelock's Timeout, which is an OSError.
        with suppress(OSError), _lock_then_remove(file):
            if file.exists():
                yield file


@contextmanager
def _lock_then_remove(file: Path) -> Iterator[None]:
    lock = file.with_name(f"{file.name}.lock")
    with FileLock(lock, blocking=False):
        try:
            yield
        finally:
            file.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
