from types import SimpleNamespace

import pytest

from pipelines.orchestration.ui import refresh
from pipelines.settings.model import Settings
from pipelines.settings.months import note_month
from tests.alerts.deployment import LAST
from tests.support.http import Answer


def test_the_ui_is_asked_to_reload_for_an_earlier_month_until_it_does(hook, monkeypatch):
    settings, asked = Settings(), []
    loaded = iter([LAST, "2020-01", "2020-01", "2020-01", "2019-12", LAST])

    def meanwhile(_):
        asked.append(len(hook.requests))
        note_month(settings, next(loaded))

    monkeypatch.setattr(refresh, "time", SimpleNamespace(sleep=meanwhile))
    hook.script.append(Answer(503))
    with pytest.raises(StopIteration):
        refresh.offer_new_months(settings, f"http://{hook.address}")
    assert asked == [0, 0, 1, 2, 2, 3, 3]
    assert hook.requests[0].path == "/graphql" and "reloadWorkspace" in hook.events[0]["query"]
