import shutil

import dagster as dg
import pytest

from tests.faults.site import Site
from tests.support.environment import PROJECT


@pytest.fixture(scope="session")
def dagster_home(tmp_path_factory):
    """Copying an empty instance is quicker than creating one."""
    home = tmp_path_factory.mktemp("dagster")
    shutil.copy(PROJECT / "dagster.yaml", home)
    dg.DagsterInstance.from_config(str(home)).dispose()
    return home


@pytest.fixture
def site(tmp_path, dagster_home):
    """On SQLite, until it is configured otherwise. Its commands end with the test."""
    site = Site(tmp_path)
    shutil.copytree(dagster_home, site.settings.state_folder / "dagster")
    yield site
    site.close()
