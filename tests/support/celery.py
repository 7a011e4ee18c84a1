"""Real Celery workers, started as docs/guides/run-in-production.md says."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from tests.support.environment import wait_until


class Worker:
    """Runs inside a `with` block, on the settings of `folder`. It runs one step at a time."""

    def __init__(self, name, broker_url, folder):
        self.name, self.folder, self.log = f"{name}@test", folder, folder / f"{name}.log"
        self.variables = {"CELERY_BROKER_URL": broker_url, "CELERY_RESULT_BACKEND": broker_url}

    def __enter__(self):
        options = ["--concurrency=1", "--prefetch-multiplier=1", "--without-mingle", "--loglevel=info"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "celery",
                    "-A",
                    "pipelines.orchestration.worker",
                    "worker",
                    "-n",
                    self.name,
                    *options,
                ],
                cwd=self.folder,
                env={**os.environ, **self.variables},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def __exit__(self, *_):
        self.kill()

    def wait_until_ready(self):
        wait_until(lambda: self.process.poll() is not None or "ready." in self.log.read_text(), self.name)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        """As when its machine is lost: nothing is left to tell the broker."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
