"""A month that Prometheus, or a server with its API, can give only in part gets no verdict."""

import json

import pandas as pd
import pytest

from tests.alerts.deployment import Deployment, write_settings
from tests.support.http import Answer
from tests.support.prometheus import prometheus

ZONE = "Europe/Brussels"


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
    def answer(data):
        return Answer(body=json.dumps({"status": "success", "data": data}))

    # As VictoriaMetrics answers for days that have expired: no samples, and their labels all the same.
    hook.default = answer({"resultType": "matrix", "result": []})
    hook.script.extend([hook.default, answer(["cores", "up"])])
    deploy(bandwatch, hook.url, "max_over_time(cores[1d])")
    assert "past its retention" in score_days(bandwatch, "2026-03", 10, status=1).stderr


@pytest.mark.parametrize("query", ["cores", 'max_over_time(cores{note="[1d]"}[1h])', "sum(rate(x[5m]))"])
def test_a_query_that_sees_only_the_end_of_each_period_is_refused(hook, bandwatch, query):
    deploy(bandwatch, hook.url, query)
    assert "no window as long as its step, 1d" in score_days(bandwatch, "2026-03", 10, status=1).stderr


@pytest.mark.slow
def test_a_window_of_one_day_follows_the_clocks(bandwatch, tmp_path):
    # The only peak is in the first hour of the day that has 25.
    demand = pd.Series(5, pd.date_range("2023-09-29 00:30", "2023-11-02", freq="h", tz=ZONE))
    demand[pd.Timestamp("2023-10-29 00:30", tz=ZONE)] = 50
    with prometheus(tmp_path, {'cores{cluster="web"}': demand}) as url:
        deploy(bandwatch, url, "max_over_time(cores[1d])", timezone=ZONE)
        [card] = json.loads(score_days(bandwatch, "2023-10", 10).stdout)
    assert (card["periods"], card["covered"]) == (31, 30)
