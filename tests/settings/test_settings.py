from pathlib import Path

import pytest

from pipelines.common.errors import UsageError
from pipelines.common.months import add_months, last_complete_month
from pipelines.settings.file import load_settings
from pipelines.settings.months import first_month, note_month


def settings_from(text, name="bandwatch.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return load_settings(Path(name))


def test_paths_are_relative_to_the_file(tmp_path):
    settings = settings_from('[warehouse]\nbands_query = "q.sql"', "conf/my.toml")
    assert settings.warehouse.bands_query == tmp_path / "conf/q.sql"
    assert settings.results.url.get_secret_value() == f"sqlite:///{tmp_path}/conf/.bandwatch/results.db"


def test_options_win_over_the_environment_and_that_over_the_file(monkeypatch):
    Path("other.toml").write_text('timezone = "${ZONE}"\n[scoring]\ntolerance_pct = 1\nmin_lead = "1h"')
    variables = {
        "BANDWATCH_CONFIG": "other.toml",
        "ZONE": "Asia/Tokyo",
        "BANDWATCH_SCORING__TOLERANCE_PCT": "2",
    }
    for name, value in {**variables, "BANDWATCH_SCORING__MIN_LEAD": "2h"}.items():
        monkeypatch.setenv(name, value)
    settings = load_settings(overrides={"scoring.min_lead": "3h"})
    assert (settings.timezone, settings.scoring.tolerance_pct, settings.scoring.min_lead) == (
        "Asia/Tokyo",
        2,
        "3h",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[scoring]\ntolerence_pct = 3", "did you mean 'tolerance_pct'"),
        ('timezone = "${UNSET_ZONE}"', "UNSET_ZONE is not set"),
        ('start_month = "March"', "start_month: 'March' is not a month"),
        ('[warehouse]\nurl = "reader:hunter22@db"', "not a database URL"),
        ("[scoring]\ntolerance_pct = -1", "scoring.tolerance_pct"),
        ("[scoring.ranges]\nmcee = 0.1", "did you mean 'mce'"),
        ('[execution]\nexecutor = "celery"\nbroker_url = "redis://:hunter22/x@queue"', "write / as %2F"),
        ('[warehouse]\ntimeout = "0s"', "warehouse.timeout: must be longer"),
        ('[prometheus]\nurl = "me:hunter22@metrics"\nquery = "up"', "prometheus.url: needs a url"),
        ('[prometheus]\nurl = "http://metrics"\nquery = "up"\nstep = "1w"', "divide a day.*aggregate"),
        ("timezone = UTC", "line 1"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(text, message):
    with pytest.raises(UsageError, match=message) as caught:
        settings_from(text)
    assert "hunter22" not in str(caught.value)


def test_the_first_month_reaches_back_to_whatever_was_asked_for():
    settings = load_settings()
    assert first_month(settings) == add_months(last_complete_month("UTC"), -11)
    for month in ("2021-05", "2019-11", "2020-01"):
        note_month(settings, month)
    assert first_month(settings) == "2019-11"
    assert first_month(settings_from('start_month = "2024-02"')) == "2024-02"
