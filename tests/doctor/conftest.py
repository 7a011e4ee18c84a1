from tests.warehouse.conftest import closed_port, database, postgresql, postgresql_url, sqlite

__all__ = ["closed_port", "database", "postgresql", "postgresql_url", "sqlite"]
