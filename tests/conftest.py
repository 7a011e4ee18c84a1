import gc
import os
import shutil

import alembic.command
import pytest
from click.testing import CliRunner
from hypothesis import settings as hypothesis_settings

from pipelines.common import redaction
from tests.support import dagster_migrations  # noqa: F401
from tests.support.empty_store import replaying_upgrade
from tests.support.environment import PROJECT
from tests.support.http import Receiver
from tests.support.postgres import Postgres

# Tests share the cores, on which BLAS's idle threads would spin. It reads this when NumPy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(PROJECT / "tests/support/startup"), os.environ.get("PYTHONPATH")])
)
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# A test that has one of these as a fixture or a parameter starts a server.
SERVERS = {"postgres", "postgresql", "mariadb", "mariadb_server"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = map(str, item.callspec.params.values()) if hasattr(item, "callspec") else ()
        if SERVERS.intersection([*item.fixturenames, *parameters]):
            item.add_marker(pytest.mark.slow)
    # What the imports made is here to stay, so the garbage collector need not search it again and again.
    gc.freeze()
    # Started last, the longest tests would leave the other workers with nothing to do.
    items.sort(key=lambda item: item.path.name not in ("test_demo_in_browser.py", "test_daemon.py"))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, away from the developer's own settings and channels."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("BANDWATCH_", "DAGSTER_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _own_secrets(monkeypatch):
    """An earlier test's secret could garble a message, or mask one that this test's code fails to."""
    monkeypatch.setattr(redaction, "_known", {})


@pytest.fixture(scope="session", autouse=True)
def _migrate_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alembic.command, "upgrade", replaying_upgrade(alembic.command.upgrade))
        yield


@pytest.fixture(scope="session")
def postgres():
    # A zone that no test configures, so that nothing passes by relying on the server's.
    with Postgres(timezone="Pacific/Auckland") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def other_hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def without_dagster(monkeypatch):
    """Commands call a run's stages themselves, in half the time that the job takes."""
    from tests.support.plain_runs import month_runner

    monkeypatch.setattr("pipelines.cli.dagster_runs.month_runner", month_runner)


@pytest.fixture(scope="session")
def dagster_home(tmp_path_factory):
    """Copying an empty instance is quicker than creating one."""
    import dagster as dg

    home = tmp_path_factory.mktemp("dagster")
    shutil.copy(PROJECT / "dagster.yaml", home)
    dg.DagsterInstance.from_config(str(home)).dispose()
    return home


@pytest.fixture
def events_in_memory(dagster_home, tmp_path_factory, monkeypatch):
    """For tests that run the job and never look at Dagster's event log, a third of a small run's time."""
    home = shutil.copytree(dagster_home, tmp_path_factory.mktemp("dagster"), dirs_exist_ok=True)
    storage = "{module: dagster._core.storage.event_log, class: InMemoryEventLogStorage}"
    (home / "dagster.yaml").write_text(f"telemetry: {{enabled: false}}\nevent_log_storage: {storage}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))


@pytest.fixture
def bandwatch():
    """Run a command in this process and check its exit status. The result has .stdout and .stderr."""
    from pipelines.cli.main import main

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
