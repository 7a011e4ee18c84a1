"""Hundreds of tests begin with an empty SQLite store, and Alembic need only build the first."""


def replaying_upgrade(upgrade):
    """Alembic's `upgrade`, which gives later empty databases a dump of the first. All else is migrated."""
    dump = []

    def replay(config, revision):
        connection = config.attributes["connection"]
        is_new = connection.dialect.name == "sqlite" and not connection.dialect.get_table_names(connection)
        if not (is_new and revision == "head" and "version_table" in config.attributes):
            upgrade(config, revision)
        elif dump:
            for statement in dump:
                connection.exec_driver_sql(statement)
        else:
            upgrade(config, revision)
            _begin, *statements, _commit = connection.connection.driver_connection.iterdump()
            dump.extend(statements)

    return replay
