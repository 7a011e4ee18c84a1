"""The real `dagster-daemon`, on the settings of the current folder."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import dagster as dg
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, ScheduleInstigatorData

from pipelines.orchestration.automation.schedule import SCHEDULE
from tests.support.environment import PROJECT, wait_until

_LOCATION = "pipelines.definitions"


def start_schedule_at(instance, since, cron, name=SCHEDULE):
    """Store the schedule as running since then, as if the daemon had been down ever since."""
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(_LOCATION), "__repository__")
    origin = RemoteInstigatorOrigin(repository, name)
    is_known = instance.get_instigator_state(origin.get_id(), origin.get_selector().get_id())
    return (instance.update_instigator_state if is_known else instance.add_instigator_state)(
        InstigatorState(
            origin,
            InstigatorType.SCHEDULE,
            InstigatorStatus.DECLARED_IN_CODE,
            ScheduleInstigatorData(cron, since.timestamp()),
        )
    )


class Daemon:
    """`instance` can be prepared first. The daemon runs inside a `with` block."""

    def __init__(self):
        self.home = Path(".bandwatch/dagster").absolute()
        self.home.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / "dagster.yaml", self.home)
        self.instance = dg.DagsterInstance.from_config(str(self.home))
        self.log = self.home / "daemon.log"

    def __enter__(self):
        program = Path(sys.executable).with_name("dagster-daemon")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program, "run", "-m", _LOCATION, "-d", PROJECT],
                env={**os.environ, "DAGSTER_HOME": str(self.home)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def __exit__(self, failure, *_):
        # Its own process group holds its code server and runs too.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.instance.dispose()
        if failure:
            print(self.log.read_text()[-5000:])

    def finished_runs(self, count):
        """Wait until that many runs have ended. Returns all runs, oldest first."""

        def finished():
            assert self.process.poll() is None, "the daemon has stopped"
            runs = self.instance.get_runs(ascending=True)
            return sum(run.is_finished for run in runs) >= count and runs

        return wait_until(finished, f"{count} run(s)", seconds=240)
