"""With rediss://, a run and a worker check the broker's certificate, for tasks and for their results."""

import os
import subprocess
import sys

import pytest
from dagster_celery.make_app import make_app
from pydantic import SecretStr

from pipelines.orchestration.execution.celery_executor import WatchedCelery
from tests.support.redis import Redis

pytestmark = pytest.mark.slow
WORKER = """
from pipelines.orchestration.worker import app
print(app.backend.client.ping(), app.connection().ssl)
"""


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("tls")) as server:
        yield server


def reach(url, part):
    app = make_app(WatchedCelery(SecretStr(url)).app_args())
    with app.connection_for_write() as connection:
        return (connection.default_channel if part == "broker" else app.backend).client.ping()


@pytest.mark.parametrize("part", ["broker", "results"])
def test_a_run_trusts_only_a_certificate_that_is_vouched_for_and_names_the_host(redis, part, monkeypatch):
    trusting = f"{redis.tls_url}?ssl_ca_certs={redis.certificate}"
    assert reach(trusting, part)
    assert reach(f"{redis.tls_url}?ssl_cert_reqs=none", part)
    with pytest.raises(Exception, match="Hostname mismatch"):
        reach(trusting.replace("127.0.0.1", "localhost"), part)
    # As in the documented deployment. Celery prefers these variables to what it is given.
    for name in ("CELERY_BROKER_URL", "CELERY_RESULT_BACKEND"):
        monkeypatch.setenv(name, redis.tls_url)
    with pytest.raises(Exception, match="certificate verify failed"):
        reach(redis.tls_url, part)


def test_a_worker_needs_no_option_in_its_url(redis):
    variables = dict.fromkeys(["CELERY_BROKER_URL", "CELERY_RESULT_BACKEND"], redis.tls_url)
    variables |= {**os.environ, "SSL_CERT_FILE": str(redis.certificate)}
    said = subprocess.check_output([sys.executable, "-c", WORKER], env=variables, text=True)
    assert said.startswith("True") and "CERT_REQUIRED" in said
