import pytest

from pipelines.alerts import delivery


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_WAIT_SECONDS", 0.02)
