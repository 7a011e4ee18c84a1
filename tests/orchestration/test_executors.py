"""Wherever the steps run, the stored results are those of scoring the month in one piece."""

import pytest
from pydantic import SecretStr

from pipelines.orchestration.execution.celery_executor import WatchedCelery
from tests.faults.driver import QUICK_RETRIES, QUICK_TICKS, Set
from tests.faults.site import ALERTED, MONTH, OLD, without_reads
from tests.support.celery import Worker
from tests.support.redis import PASSWORD, Redis

pytestmark = pytest.mark.slow

EXECUTORS = "pipelines.orchestration.execution.celery_executor"
# Each of the four series has 150 rows.
BATCH_ROWS = 300


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


def on_celery(site, url):
    return site.configure(execution={"executor": "celery", "broker_url": url, "batch_rows": BATCH_ROWS})


def batch_steps(site):
    return sorted(step for step in site.steps("STEP_SUCCESS") if "score_batches" in step)


def test_multiprocess_fans_batches_out_also_beside_another_pipelines_package(site):
    (site.folder / "pipelines").mkdir()
    (site.folder / "pipelines/__init__.py").write_text("raise SystemExit('the wrong package')")
    run = site.configure(execution={"executor": "multiprocess", "batch_rows": BATCH_ROWS}).load(OLD).run()

    assert run.stderr == f"{MONTH}: revision 1\nQueries made: 2. Rows pulled: 600.\n{ALERTED}"
    assert batch_steps(site) == ["scorecards.score_batches[0]", "scorecards.score_batches[1]"]
    site.assert_holds(OLD, revisions=1)


def test_celery_finishes_the_run_when_a_worker_is_lost(site, redis):
    on_celery(site, redis.url).load(OLD)
    with Worker("lost", redis.url, site.folder) as lost, Worker("kept", redis.url, site.folder) as kept:
        lost.wait_until_ready()
        kept.wait_until_ready()
        run = site.start(QUICK_RETRIES, QUICK_TICKS, Set(EXECUTORS, "_LOST_AFTER_SECONDS", 3))
        # Its first step takes seconds, since it has yet to import Bandwatch.
        run.until(lambda: "received" in lost.log.read_text(), "a step on the worker")
        lost.kill()
        run.ended()

    assert without_reads(run.stderr) == f"{MONTH}: revision 1\n{ALERTED}"
    assert site.steps("STEP_UP_FOR_RETRY")
    assert len(batch_steps(site)) == 2
    site.assert_holds(OLD, revisions=1)
    files = [path for path in site.folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if PASSWORD.encode() in path.read_bytes()] == ["bandwatch.toml"]


def test_celery_without_workers_says_so(site, redis):
    impatient = [Set(EXECUTORS, name, 0.5) for name in ("_LOST_AFTER_SECONDS", "_NO_WORKER_SECONDS")]
    error = on_celery(site, redis.url.replace("/0", "/1")).start(QUICK_TICKS, *impatient).error()
    assert error.startswith(f"Error: No Celery worker answers at 127.0.0.1:{redis.port}/1.")


def test_a_wrong_broker_password_is_not_retried_or_shown(site, redis):
    error = on_celery(site, redis.url.replace(PASSWORD, "other-s3cret")).start(QUICK_TICKS).error()
    assert "Cannot use the Celery broker" in error and "password" in error
    assert site.steps("STEP_UP_FOR_RETRY") == []


def test_neither_the_run_nor_a_worker_sends_or_accepts_pickles(redis):
    from dagster_celery.make_app import make_app

    executor = WatchedCelery(SecretStr(redis.url))
    for settings in (make_app(executor.app_args()).conf, make_app().conf):
        assert (settings.task_serializer, settings.result_serializer) == ("json", "json")
        assert (list(settings.accept_content), settings.result_accept_content) == (["json"], None)
