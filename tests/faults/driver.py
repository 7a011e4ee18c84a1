"""Runs `bandwatch` as a real process, forked after the slow imports, with faults put in from outside."""

import gc
import itertools
import multiprocessing
import os
import pkgutil
import signal
import sys
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.environment import PROJECT, wait_until

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "pytest",
        "tests.support.dagster_migrations",
        "tests.support.plain_runs",
        "dagster_celery.core_execution_loop",
        "pipelines.cli.commands.monitoring",
        "alembic.command",
        "dagster._core.storage.sqlite_storage",
        "dagster._core.snap",
        "dagster._daemon.daemon",
        "psycopg",
        "sqlalchemy.dialects.postgresql.psycopg",
        "sqlalchemy.dialects.sqlite",
        "pipelines.cli.main",
        "pipelines.cli.launch",
        "pipelines.cli.dagster_runs",
        "pipelines.inputs.warehouse.postgres_stream",
        "scoring.bands.trends",
    ]
)
_numbers = itertools.count()


@dataclass
class Pause:
    """Stop when the `call`th call of `owner.name` has returned, until the test says to go on."""

    owner: str
    name: str
    call: int = 1

    def __call__(self, notes):
        owner, calls = pkgutil.resolve_name(self.owner), itertools.count(1)
        original = getattr(owner, self.name)

        def pausing(*arguments, **options):
            result = original(*arguments, **options)
            if next(calls) == self.call:
                (notes / "paused").touch()
                wait_until((notes / "resumed").exists, "the test")
            return result

        # Other modules have imported it by name.
        modules = [module for name, module in sys.modules.items() if name.startswith("pipelines.")]
        for holder in [owner, *(one for one in modules if vars(one).get(self.name) is original)]:
            setattr(holder, self.name, pausing)


@dataclass
class Set:
    owner: str
    name: str
    value: object

    def __call__(self, _):
        owner = pkgutil.resolve_name(self.owner)
        assert hasattr(owner, self.name)
        setattr(owner, self.name, self.value)


def no_dagster(_):
    """The command calls a run's stages itself, in half the time that the job takes."""
    from tests.support.plain_runs import month_runner

    Set("pipelines.cli.dagster_runs", "month_runner", month_runner)(_)


def _no_delay(*_):
    return 0.01


QUICK_RETRIES = Set("dagster:RetryPolicy", "calculate_delay", _no_delay)
QUICK_TICKS = Set("dagster_celery.core_execution_loop", "TICK_SECONDS", 0.05)
MID_SNAPSHOT = Pause("pyarrow.parquet:ParquetWriter", "write_table")
BETWEEN_STEPS = Pause("dagster._core.execution.plan.active:ActiveExecution", "verify_complete", call=6)
MID_SCORING = Pause("pipelines.runs.month", "tally_month")
MID_PUBLISH = Pause("pipelines.store.revisions:Revisions", "write")
AFTER_COMMIT = Pause("pipelines.runs.month", "publish_month")


def _main(folder, notes, environment, arguments, faults):
    # Collecting would copy every page that the imports filled.
    gc.freeze()
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream, name in [(sys.stdout, "stdout"), (sys.stderr, "stderr")]:
        os.dup2(os.open(notes / name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream.fileno())
    for fault in faults:
        fault(notes)
    from pipelines.cli.main import main

    main(arguments)


class Command:
    """Starts at once, in a process group of its own."""

    def __init__(self, folder, arguments, faults):
        self.notes = Path(folder).absolute() / f"command-{next(_numbers)}"
        self.notes.mkdir()
        given = (Path(folder).absolute(), self.notes, dict(os.environ), list(arguments), faults)
        self.process = _PROCESSES.Process(target=_main, args=given)
        # The first start also starts the fork server, which must not import from the test's folder.
        with chdir(PROJECT):
            self.process.start()

    @property
    def stdout(self):
        return (self.notes / "stdout").read_text()

    @property
    def stderr(self):
        return (self.notes / "stderr").read_text()

    def until(self, condition, what):
        found = wait_until(lambda: condition() or not self.process.is_alive(), what)
        assert self.process.is_alive(), self.stderr
        return found

    def paused(self):
        self.until((self.notes / "paused").exists, "the pause")
        return self

    def resume(self):
        (self.notes / "resumed").touch()
        return self

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        return self

    def kill(self):
        if self.process.is_alive():
            self.signal(signal.SIGKILL)
            self.process.kill()
        self.process.join()

    def ended(self, status=0):
        self.process.join(180)
        assert self.process.exitcode == status, self.stderr
        return self

    def error(self, status=1):
        """The one line that it printed as it failed."""
        (line,) = self.ended(status).stderr.splitlines()
        assert line.startswith("Error: ") and "s3cret" not in line and not self.stdout
        return line
