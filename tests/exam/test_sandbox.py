import socket
from pathlib import Path

import pytest

from pipelines.common.errors import BandwatchError
from pipelines.exam.oracle import LIMITS, sandbox

PASSES = ("x = 2", "assert x == 2")


@pytest.fixture(scope="module")
def run():
    with sandbox() as run:
        yield run


def outcome(label):
    return label["passed"], label["failed_tests"], label["stopped"]


def test_every_test_runs_and_the_failures_are_counted(run):
    tests = "assert half(4) == 2\nassert half(3) == 2\nhalf(None)\nassert half(1) == 0\nassert half(0) == 0"
    assert outcome(run("def half(n):\n    print(n, flush=True)\n    return n // 2", tests)) == (
        False,
        2,
        None,
    )
    assert outcome(run(*PASSES)) == (True, 0, None)


def test_code_that_does_not_load_fails_every_test(run):
    assert outcome(run("def broken(:", "assert True\nassert True")) == (False, 2, None)


@pytest.mark.parametrize(
    ("accident", "stopped"),
    [("while True: pass", "time"), ("hog = bytearray(300 * 2**20)", "memory"), ("raise SystemExit", "crash")],
)
def test_an_accident_is_stopped_and_recorded_and_the_next_example_runs(run, accident, stopped):
    assert outcome(run("", f"assert True\n{accident}\nassert True")) == (False, 2, stopped)
    assert run(*PASSES)["passed"]


def test_waiting_is_stopped_by_the_clock_even_with_no_alarm(run, monkeypatch):
    monkeypatch.setitem(LIMITS, "wall_seconds", 0.5)
    label = run("import signal, time\nsignal.alarm(0)", "time.sleep(60)")
    assert outcome(label) == (False, 1, "time")
    assert 500 <= label["runtime_ms"] < 60_000


def test_a_connection_is_stopped_and_recorded(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        label = run("import socket", f"socket.socket().connect({server.getsockname()})")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert outcome(label) == (False, 1, "network")


def test_the_kernel_opens_nothing_for_an_example(run):
    refused = (
        "try:\n    open({!r}, 'w')\n    assert False\nexcept OSError as error:\n    assert error.errno == 24"
    )
    assert run("", refused.format(str(Path("note.txt").resolve())))["passed"]  # 24 is EMFILE
    assert not Path("note.txt").exists()


def test_the_environment_is_fixed(monkeypatch):
    monkeypatch.setenv("ONCALL_WEBHOOK", "secret")
    tests = "assert 'ONCALL_WEBHOOK' not in os.environ\nassert not sys.flags.hash_randomization"
    with sandbox() as run:
        assert run("import os, sys", tests)["passed"]


def test_an_example_leaves_nothing_for_the_next(run):
    assert run("import sys", "sys.left_behind = 1")["passed"]
    assert run("import sys", "assert not hasattr(sys, 'left_behind')")["passed"]


def test_limits_that_cannot_be_set_are_an_error_and_not_a_label(monkeypatch):
    monkeypatch.setitem(LIMITS, "cpu_seconds", 2**70)
    with pytest.raises(BandwatchError, match="set the limits"), sandbox() as run:
        run(*PASSES)
