import pytest

from pipelines.alerts import outbox


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_WAIT_SECONDS", 0.02)
