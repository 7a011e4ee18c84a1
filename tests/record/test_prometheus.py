"""A month that Prometheus, or a server with its API, can give only in part gets no verdict."""

import json

import pandas as pd
import pytest

from tests.alerts.deployment import LAST, Deployment, heard, webhook, write_settings
from tests.support.http import Answer
from tests.support.prometheus import prometheus
from tests.support.reports import skip_reports

ZONE = "Europe/Brussels"


def answer(data):
    return Answer(body=json.dumps({"status": "success", "data": data}))


def score_days(bandwatch, month, high, status=0):
    """Score a band from 0 to `high` for each day of the month, against the server's demand."""
    days = pd.date_range(f"{month}-01", periods=31).date
    bands = {"agent": "cpu", "series": "web", "period": days, "target_pct": 90, "low": 0, "high": high}
    pd.DataFrame(bands).to_csv("bands.csv", index=False)
    return bandwatch("score", "bands.csv", "--warehouse-demand", "--format", "json", status=status)


def deploy(bandwatch, url, query, **values):
    write_settings(Deployment(prometheus={"url": url, "query": query, "step": "1d"}, **values))
    pd.DataFrame({"series": ["web"], "period": "2020-01-01", "actual": 1}).to_csv("old.csv", index=False)
    bandwatch("load", "old.csv")


def test_labels_that_outlive_their_samples_do_not_pass_for_data(hook, bandwatch):
    # As VictoriaMetrics answers for days that have expired: no samples, and their labels all the same.
    hook.default = answer({"resultType": "matrix", "result": []})
    hook.script.extend([hook.default, answer(["cores", "up"])])
    deploy(bandwatch, hook.url, "max_over_time(cores[1d])")
    assert "past its retention" in score_days(bandwatch, "2026-03", 10, status=1).stderr


@pytest.mark.parametrize("query", ["cores", 'max_over_time(cores{note="[1d]"}[1h])', "sum(rate(x[5m]))"])
def test_a_query_that_sees_only_the_end_of_each_period_is_refused(hook, bandwatch, query):
    deploy(bandwatch, hook.url, query)
    assert "no window as long as its step, 1d" in score_days(bandwatch, "2026-03", 10, status=1).stderr


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    # The only peak is in the first hour of the day that has 25.
    peaky = pd.Series(5, pd.date_range("2023-09-29 00:30", "2023-11-02", freq="h", tz=ZONE))
    peaky[pd.Timestamp("2023-10-29 00:30", tz=ZONE)] = 50
    hours = pd.date_range(f"{LAST}-01 00:30", periods=31 * 24, freq="h", tz="UTC")
    rising = pd.Series(hours.day + 0.5, hours)
    samples = {'peaky{cluster="web"}': peaky, 'cores{cluster="web",team="shop"}': rising}
    with prometheus(tmp_path_factory.mktemp("prometheus"), samples) as url:
        yield url


@pytest.mark.slow
def test_a_window_of_one_day_follows_the_clocks(bandwatch, url):
    deploy(bandwatch, url, "max_over_time(peaky[1d])", timezone=ZONE)
    [card] = json.loads(score_days(bandwatch, "2023-10", 10).stdout)
    assert (card["periods"], card["covered"]) == (31, 30)


@pytest.mark.slow
def test_a_stored_month_that_has_expired_is_kept_with_its_teams(
    bandwatch, url, hook, other_hook, without_dagster, monkeypatch
):
    skip_reports(monkeypatch)
    days = pd.date_range(f"{LAST}-01", periods=28).date
    bands = {"agent": "cpu", "series": "web", "period": days, "target_pct": 90, "low": 0, "high": 12}
    pd.DataFrame(bands).to_csv("bands.csv", index=False)
    bandwatch("load", "bands.csv")

    def read_from(url):
        source = {"url": url, "query": "max_over_time(cores[1d])", "step": "1d", "series": "{cluster}"}
        values = {"scoring": {"group_by": ["team"]}, "watch": {"enabled": False}, "channels": [webhook(hook)]}
        write_settings(Deployment(prometheus=source, schedule={"day": 1, "hour": 0}, **values))

    read_from(url)
    bandwatch("run")
    assert ("trigger", f"overconfident/{LAST}/cpu/1") in heard(hook)

    other_hook.default = answer({"resultType": "matrix", "result": []})
    read_from(other_hook.url)
    assert f"{LAST} keeps revision 1" in bandwatch("run").stderr
    assert f"{LAST} is past the retention" in bandwatch("catch-up").stderr
    [card] = json.loads(bandwatch("show", "--by", "team", "--format", "json").stdout)
    assert (card["group"], card["covered"], card["periods"], heard(hook)) == ("shop", 11, 28, [])
