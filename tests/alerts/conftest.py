import pytest

from pipelines.alerts import delivery
from tests.support.http import Receiver


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_WAIT_SECONDS", 0.02)


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def other_hook():
    with Receiver() as receiver:
        yield receiver
