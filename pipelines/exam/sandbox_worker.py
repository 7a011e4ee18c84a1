"""The program that `oracle.sandbox` starts. It uses the standard library only.

For each request on stdin it forks a child that confines itself and runs the tests, and it answers on stdout.
A fork is far cheaper than a fresh interpreter, and still leaves nothing behind for the next example.
"""

import ast
import json
import os
import resource
import select
import signal
import socket  # noqa: F401  (a child cannot open files, and its attempt to connect should be seen as one)
import sys
import time
from contextlib import suppress
from typing import Any

_NOBODY = 65534
# What a child reports, a byte at a time.
_CONFINED, _TEST_PASSED, _FINISHED, _OUT_OF_MEMORY, _NETWORK, _LATE = b"C", b".", b"F", b"M", b"N", b"L"
_STOPPED = {_FINISHED: None, _OUT_OF_MEMORY: "memory", _NETWORK: "network", _LATE: "time"}


def _label(code: str, tests: str, limits: dict[str, Any]) -> dict[str, Any]:
    statements = ast.parse(tests).body
    reading, writing = os.pipe()
    started = time.monotonic()
    if not (child := os.fork()):
        try:
            os.close(reading)
            _confine(limits, writing)
            _run_tests(code, statements, writing)
        except MemoryError:
            os.write(writing, _OUT_OF_MEMORY)
        finally:
            os._exit(0)
    os.close(writing)
    report = _read_report(child, reading, deadline=started + limits["wall_seconds"])
    os.close(reading)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    runtime_ms = round((time.monotonic() - started) * 1000, 2)
    if not report.startswith(_CONFINED):
        sys.exit("this machine did not let it set the limits")
    stopped = "time" if status == -signal.SIGXCPU else _STOPPED.get(report[-1:], "crash")
    failed = len(statements) - report.count(_TEST_PASSED)
    passed = not failed and not stopped
    return {"passed": passed, "failed_tests": failed, "runtime_ms": runtime_ms, "stopped": stopped}


def _read_report(child: int, pipe: int, deadline: float) -> bytes:
    """The clock is kept here, since an example that sets an alarm of its own would cancel the child's."""
    report = b""
    while select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]:
        if not (more := os.read(pipe, 4096)):
            return report
        report += more
    os.kill(child, signal.SIGKILL)
    return report + _LATE


def _confine(limits: dict[str, Any], pipe: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    if os.geteuid() == 0:
        # Root could raise its limits again. A container may know no other user; the limits hold all the same.
        with suppress(OSError):
            os.setgroups([])
            os.setgid(_NOBODY)
            os.setuid(_NOBODY)
    # The soft limit's signal tells a timeout from a crash.
    _limit(resource.RLIMIT_CPU, limits["cpu_seconds"], grace=1)
    if sys.platform == "linux":
        _limit(resource.RLIMIT_AS, limits["memory_mb"] * 2**20)
    # Without descriptors the kernel opens no socket and no file.
    for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC, resource.RLIMIT_CORE):
        _limit(kind, 0)

    def stop_at_a_socket(event: str, _: tuple[Any, ...]) -> None:
        if event.startswith("socket."):
            os.write(pipe, _NETWORK)
            os._exit(0)

    sys.addaudithook(stop_at_a_socket)
    os.write(pipe, _CONFINED)


def _limit(kind: int, value: int, grace: int = 0) -> None:
    ceiling = resource.getrlimit(kind)[1]
    hard = value + grace if ceiling == resource.RLIM_INFINITY else min(value + grace, ceiling)
    resource.setrlimit(kind, (min(value, hard), hard))


def _run_tests(code: str, statements: list[ast.stmt], pipe: int) -> None:
    names: dict[str, Any] = {"__name__": "example"}
    for statement in statements if _succeeds(code, names) else ():
        if _succeeds(ast.Module([statement], []), names):
            os.write(pipe, _TEST_PASSED)
    os.write(pipe, _FINISHED)


def _succeeds(source: str | ast.Module, names: dict[str, Any]) -> bool:
    try:
        exec(compile(source, "<example>", "exec"), names)
    except MemoryError:
        raise
    except Exception:
        return False
    return True


if __name__ == "__main__":
    for request in sys.stdin:
        print(json.dumps(_label(**json.loads(request))), flush=True)
