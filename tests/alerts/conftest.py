import socket

import pytest

from pipelines.alerts import outbox


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_WAIT_SECONDS", 0.02)


@pytest.fixture
def dead_address():
    """A port that refuses connections. It stays bound, so that no other server can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
