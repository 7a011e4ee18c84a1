from tests.faults.conftest import dagster_home, site

__all__ = ["dagster_home", "site"]
