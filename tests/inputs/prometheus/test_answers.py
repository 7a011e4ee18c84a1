"""Answers that a healthy Prometheus does not give, from a server on loopback, and the edges of periods."""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import numpy as np
import pytest

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.months import month_bounds
from pipelines.inputs.prometheus.reader import period_edges
from scoring.schema.sources import DEMAND
from tests.alerts.deployment import Deployment
from tests.support.http import Answer, Receiver

QUERY = 'max_over_time(a{b="&+"}[1h])'
TOKEN = "t0ken-0f-the-tenant"
FIRST_END = datetime(2026, 3, 1, 1, tzinfo=UTC).timestamp()


def matrix(*results, **more):
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": results}, **more})


def result(*points):
    return {"metric": {"__name__": "cores", "cluster": "web"}, "values": points}


WHOLE = result([FIRST_END, "1.5"], [FIRST_END + 3600, "NaN"], [FIRST_END + 7200, "+Inf"])


@pytest.fixture
def server():
    with Receiver() as receiver:
        receiver.default = Answer(body=matrix())
        yield receiver


def read(server, month="2026-03"):
    headers = {"Authorization": f"Bearer {TOKEN}", "X-Scope-OrgID": "capacity"}
    site = Deployment(prometheus={"url": f"{server.url}/api/v1/", "query": QUERY, "headers": headers})
    return [row for chunk in site.monitor.read_month(DEMAND, month) for row in chunk.to_pylist()]


def test_the_request_names_the_tenant_and_asks_for_a_whole_answer(server):
    server.script.append(Answer(body=matrix(WHOLE, warnings=["PromQL info: metric might not be a counter"])))
    rows = [(row["series"], row["period"].hour, str(row["actual"])) for row in read(server)]
    assert rows == [("web", 0, "1.5"), ("web", 1, "nan"), ("web", 2, "inf")]
    request = server.requests[0]
    assert (request.path, request.headers["X-Scope-OrgID"]) == ("/hook/api/v1/query_range", "capacity")
    wanted = {"query": [QUERY], "partial_response": ["false"], "nocache": ["1"]}
    assert parse_qs(request.body.decode()).items() >= wanted.items()


def test_no_period_is_asked_for_before_it_has_ended(server):
    assert read(server, "2199-01") == server.requests == []


@pytest.mark.parametrize(
    ("answer", "message", "passing"),
    [
        (Answer(body=matrix(WHOLE, warnings=[f"store {TOKEN} is down"])), "may be partial: store", True),
        (Answer(body=matrix(WHOLE, isPartial=True)), "may be partial", True),
        (Answer(503, "overloaded"), "HTTP 503 overloaded", True),
        (Answer(body=matrix(WHOLE)[:40], headers={"Content-Length": 999}), "no connection", True),
        (Answer(401, f"{TOKEN} has expired"), "HTTP 401 .*has expired. Check prometheus.url and its", False),
        (Answer(body="<html>Sign in</html>"), "HTTP 200 <html>Sign in", False),
        (Answer(body="[1]"), "not one of Prometheus's", False),
        (Answer(body=matrix(result([FIRST_END - 1800, "1"]))), "other times than were asked for", False),
        (Answer(body=matrix(result([FIRST_END, "many"]))), "is damaged", False),
        (Answer(body=matrix({"metric": {}, "histograms": []})), "holds histograms", False),
    ],
)
def test_a_bad_answer_is_an_error_without_the_token(server, answer, message, passing):
    server.script.append(answer)
    with pytest.raises(BandwatchError, match=message) as caught:
        read(server)
    assert isinstance(caught.value, TransientError) == passing
    assert "t0ken" not in str(caught.value)


@pytest.mark.parametrize(
    ("timezone", "month", "hours", "count_by_length"),
    [
        ("Europe/Brussels", "2026-03", 1, {1: 743}),
        ("Europe/Brussels", "2026-03", 6, {5: 1, 6: 123}),
        ("Europe/Brussels", "2026-10", 2, {2: 371, 3: 1}),
        ("Asia/Kolkata", "2026-02", 24, {24: 28}),
        # Its clocks change at midnight.
        ("America/Santiago", "2026-09", 24, {23: 1, 24: 29}),
        ("America/Havana", "2026-11", 24, {24: 29, 25: 1}),
    ],
)
def test_periods_fill_the_month(timezone, month, hours, count_by_length):
    start, end = month_bounds(month, timezone)
    edges = period_edges(start, end, timedelta(hours=hours), timezone)
    assert (edges[0], edges[-1]) == (start.timestamp(), end.timestamp())
    assert dict(zip(*np.unique(np.diff(edges) / 3600, return_counts=True), strict=True)) == count_by_length
