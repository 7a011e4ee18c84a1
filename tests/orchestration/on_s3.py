"""Snapshots through s3fs, against moto's S3 on loopback. `make warehouses` runs this."""

import re

import fsspec
import httpx
import pytest
from moto.server import ThreadedMotoServer

from pipelines.runs.month import score_month
from pipelines.runs.repair import diagnose
from tests.alerts.deployment import BAD, LAST, Deployment, load
from tests.support.environment import free_port


@pytest.fixture
def bucket(monkeypatch):
    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    address = f"http://127.0.0.1:{port}"
    httpx.put(f"{address}/shared").raise_for_status()
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": address, "key": "test", "secret": "test"})
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yield "s3://shared"
    server.stop()


def test_a_run_and_its_checks_stay_within_their_prefix(bucket, bandwatch, caplog):
    caplog.set_level("INFO", "werkzeug")
    site = Deployment(execution={"snapshots": f"{bucket}/bandwatch"})
    load(bandwatch, {LAST: BAD})
    score_month(site.monitor, LAST, is_repair=True)
    site.alert(LAST)
    assert diagnose(site.monitor, LAST).reason == f"{LAST} is unchanged."
    assert 'bandwatch_source_rows_total{task="check"} 0.0' in site.monitor.site().metrics().decode()
    asked = re.findall(r"([A-Z]+) (/\S*) HTTP/", caplog.text)
    assert "PUT" in dict(asked)
    allowed = r"/shared(/bandwatch/prod/.+|\?delete|\?list-type=2&prefix=bandwatch/prod/.*)"
    assert [(method, path) for method, path in asked if not re.fullmatch(allowed, path)] == []
