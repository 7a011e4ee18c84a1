"""Labels examples by running their tests in a limited process, which stops accidents, not hostile code."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from pipelines.common.errors import BandwatchError
from pipelines.exam.generator import VERSION, make_example
from pipelines.exam.records import Example, LabelledExample, read_exam

# -S and -P keep installed packages and this folder off the path. -I would also ignore the hash seed.
_WORKER = [sys.executable, "-S", "-P", "-B", str(Path(__file__).with_name("sandbox_worker.py"))]
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "LC_ALL": "C", "TZ": "UTC"}
# The clock's is generous, so that a busy machine does not change a label.
LIMITS = {"cpu_seconds": 1, "wall_seconds": 10, "memory_mb": 256}


def read_genuine(path: Path) -> list[Example]:
    """The file's examples, if every one equals what the generator makes from its seed and index."""
    examples = read_exam(path, Example)
    for line, example in examples.items():
        if example != make_example(example.seed, example.index):
            cause = "this example is not as the generator made it"
            if example.generator_version != VERSION:
                cause = f"generator version {example.generator_version} made it, and this is {VERSION}"
            remedy = "Make the file again with `bandwatch exam generate`."
            raise BandwatchError(f"{path}, line {line}: {cause}, so nothing was run. {remedy}")
    return list(examples.values())


def label(exam: Iterable[Example], advance: Callable[[int], None] = lambda _: None) -> list[LabelledExample]:
    """Each example with what its tests did."""
    labelled = []
    with sandbox() as run:
        for example in exam:
            labelled.append(LabelledExample(**example.model_dump(), **run(example.code, example.tests)))
            advance(1)
    return labelled


@contextmanager
def sandbox() -> Iterator[Callable[[str, str], dict[str, Any]]]:
    """Yields the function that runs (code, tests), each time in a process of its own."""
    if not hasattr(os, "fork"):
        raise BandwatchError("Labelling needs POSIX process limits. On Windows, run it under WSL.")
    worker = Popen(_WORKER, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd="/", env=_ENVIRONMENT, text=True)

    def run(code: str, tests: str) -> dict[str, Any]:
        assert worker.stdin and worker.stdout and worker.stderr
        with suppress(BrokenPipeError):
            print(json.dumps({"code": code, "tests": tests, "limits": LIMITS}), file=worker.stdin, flush=True)
        if answer := worker.stdout.readline():
            return json.loads(answer)
        cause = worker.stderr.read().strip().rpartition("\n")[2] or "it was killed"
        raise BandwatchError(f"The oracle's process ended early: {cause}. No labels were written.")

    # The worker ends when its input closes.
    with suppress(BrokenPipeError), worker:
        yield run
