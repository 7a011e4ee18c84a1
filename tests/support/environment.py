"""What the tests need from the machine, and what happens when it is missing."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    """Skip the test, except in CI, where every server and browser must be there."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(*names):
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    return unavailable(f"{names[0]} is not installed")


def shared_data(name):
    path = PROJECT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set ../shared/data/{name} is absent")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result
