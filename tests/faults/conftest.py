import shutil

import pytest

from tests.faults.site import Site


@pytest.fixture
def site(tmp_path, dagster_home):
    """On SQLite, until it is configured otherwise. Its commands end with the test."""
    site = Site(tmp_path)
    shutil.copytree(dagster_home, site.settings.state_folder / "dagster")
    yield site
    site.close()
