"""Runs code and its tests in a limited process. It stops accidents only: see docs/reference/exam.md."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pipelines.common.errors import BandwatchError
from pipelines.exam.records import Label

_WORKER = Path(__file__).with_name("sandbox_worker.py")
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "LC_ALL": "C", "TZ": "UTC"}


class Limits(NamedTuple):
    cpu_seconds: int = 1
    # Generous, so that a busy machine does not change a label.
    wall_seconds: float = 10
    memory_mb: int = 256


@contextmanager
def sandbox(limits: Limits = Limits()) -> Iterator[Callable[[str, str], Label]]:  # noqa: B008
    """Yields the function that runs (code, tests), each time in a process of its own."""
    if not hasattr(os, "fork"):
        raise BandwatchError("Labelling needs POSIX process limits. On Windows, run it under WSL.")
    # -S and -P keep installed packages and this folder off the path. -I would also ignore the hash seed.
    worker = subprocess.Popen(
        [sys.executable, "-S", "-P", "-B", str(_WORKER)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd="/",
        env=_ENVIRONMENT,
        text=True,
    )

    def run(code: str, tests: str) -> Label:
        assert worker.stdin and worker.stdout and worker.stderr
        with suppress(BrokenPipeError):
            request = {"code": code, "tests": tests, "limits": limits._asdict()}
            print(json.dumps(request), file=worker.stdin, flush=True)
        if answer := worker.stdout.readline():
            return Label.model_validate_json(answer)
        cause = worker.stderr.read().strip().rpartition("\n")[2] or "it was killed"
        raise BandwatchError(f"The oracle's process ended early: {cause}. No labels were written.")

    # The worker ends when its input closes.
    with suppress(BrokenPipeError), worker:
        yield run
