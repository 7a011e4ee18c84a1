"""Sees to it that a command's run tells someone however it ends: by an error, a signal or a kill."""

import signal
import socket
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pipelines.alerts.failures import note_failed_run, outage_tracker
from pipelines.common.errors import BandwatchError, StoppedError, UsageError
from pipelines.common.files import write_whole
from pipelines.common.months import last_complete_month
from pipelines.runs.monitor import Monitor
from pipelines.settings.file import load_settings, salvage_settings
from pipelines.settings.model import Settings

_NOTIFY = {str(choice): choice for choice in (True, False, None)}


def load_settings_or_alert(
    path: Path | None, month: str | None = None, notify: bool | None = None
) -> Settings:
    """The settings. If they cannot be used, the month's run has failed, and each usable channel hears it."""
    try:
        return load_settings(path)
    except UsageError as error:
        with suppress(UsageError):
            rest = salvage_settings(path)
            # The results' address may be what was lost.
            note_failed_run(outage_tracker(rest), month or last_complete_month(rest.timezone), error, notify)
        raise


@contextmanager
def alert_on_failure(monitor: Monitor, month: str, notify: bool | None) -> Iterator[None]:
    """Raise `run_failed` if the work fails. Only Ctrl-C does not, since whoever pressed it knows."""
    with _stoppable() as was_ctrl_c:
        try:
            with _marked_as_running(monitor.settings, month, notify):
                yield
        except (Exception, KeyboardInterrupt) as error:
            failure = _explained(error, monitor.settings, month)
            note_failed_run(monitor.tracker, month, failure, False if was_ctrl_c() else notify)
            raise failure from None


def report_killed_runs(monitor: Monitor) -> None:
    """Raise `run_failed` for each guarded run on this machine that ended without a word."""
    for mark in _abandoned_marks(monitor.settings, "*"):
        month, notify, _ = mark.name.split(".")
        cause = "Its process was killed, as happens when memory runs out or the machine restarts."
        note_failed_run(monitor.tracker, month, BandwatchError(cause), _NOTIFY[notify])


@contextmanager
def catch_up_lock(settings: Settings) -> Iterator[bool]:
    """Yields False if another process on this machine has the turn. Two at once would only waste work."""
    with ExitStack() as held:
        is_ours = True
        try:
            held.enter_context(FileLock(settings.state_folder / "catch-up.lock", blocking=False))
        except OSError as error:
            # A folder that cannot be written is for the run to report.
            is_ours = not isinstance(error, Timeout)
        yield is_ours


def _explained(error: BaseException, settings: Settings, month: str) -> BandwatchError:
    if isinstance(error, KeyboardInterrupt):
        return StoppedError(month)
    if isinstance(error, BandwatchError):
        return error
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return BandwatchError(
        f"The run for {month} failed outside its steps, with {type(error).__name__}: {cause}. Check that "
        f"{settings.state_folder} and Dagster's storage can be written, have room and are not damaged."
    )


@contextmanager
def _stoppable() -> Iterator[Callable[[], bool]]:
    """Turn SIGTERM into KeyboardInterrupt. Yields a function that says whether SIGINT has come."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: False
        return
    # Dagster puts in one handler for both signals, but Python still writes their numbers to this socket.
    heard, told = socket.socketpair()
    with heard, told, ExitStack() as restore:
        told.setblocking(False)
        restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(told.fileno(), warn_on_full_buffer=False))
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))

        def was_ctrl_c() -> bool:
            told.shutdown(socket.SHUT_WR)
            return signal.SIGINT in heard.recv(4096)

        yield was_ctrl_c


@contextmanager
def _marked_as_running(settings: Settings, month: str, notify: bool | None) -> Iterator[None]:
    """A kill frees the mark's lock and leaves the mark."""
    mark = _marks_folder(settings) / f"{month}.{notify}.{uuid.uuid4().hex}"
    with _holding(mark):
        write_whole(mark, b"")
        try:
            yield
        finally:
            # This run's outcome is newer than that of the month's killed ones.
            list(_abandoned_marks(settings, month))


def _abandoned_marks(settings: Settings, month: str) -> Iterator[Path]:
    """Each is removed once the caller has dealt with it."""
    for mark in sorted(_marks_folder(settings).glob(f"{month}.*.{'?' * 32}")):
        # A live run's lock raises filelock's Timeout, which is an OSError.
        with suppress(OSError), _holding(mark):
            if mark.exists():
                yield mark


@contextmanager
def _holding(mark: Path) -> Iterator[None]:
    lock = mark.with_name(f"{mark.name}.lock")
    with FileLock(lock, blocking=False):
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def _marks_folder(settings: Settings) -> Path:
    return settings.state_folder / "running"
