"""Snapshots through s3fs, against moto's S3 on loopback. `make warehouses` runs this."""

import fsspec
import httpx
import pytest
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

from pipelines.runs.month import score_month
from pipelines.runs.repair import diagnose
from tests.alerts.deployment import BAD, LAST, Deployment, load
from tests.support.environment import free_port


@pytest.fixture
def calls(monkeypatch):
    """The names of the S3 calls made. The bucket `shared` exists."""
    port, made, call = free_port(), [], S3FileSystem._call_s3
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    address = f"http://127.0.0.1:{port}"
    httpx.put(f"{address}/shared").raise_for_status()
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": address, "key": "test", "secret": "test"})
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    async def noting(files, method, *arguments, **options):
        made.append(method)
        return await call(files, method, *arguments, **options)

    monkeypatch.setattr(S3FileSystem, "_call_s3", noting)
    yield made
    server.stop()


def test_a_run_and_its_checks_only_read_write_and_list_objects(calls, bandwatch):
    site = Deployment(execution={"snapshots": "s3://shared/bandwatch"})
    load(bandwatch, {LAST: BAD})
    score_month(site.monitor, LAST, is_repair=True)
    site.alert(LAST)
    assert diagnose(site.monitor, LAST).reason == f"{LAST} is unchanged."
    assert 'bandwatch_source_rows_total{task="check"} 0.0' in site.monitor.site().metrics().decode()
    assert "put_object" in calls and [call for call in calls if "bucket" in call] == []
