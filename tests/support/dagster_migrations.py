"""Dagster loads its migration scripts each time that it opens a database. Importing this makes it once."""

from alembic.script import ScriptDirectory

_load, _loaded = ScriptDirectory.from_config, {}


def _load_once(config):
    folder = config.get_main_option("script_location")
    if "dagster/_core" not in folder:
        return _load(config)
    if folder not in _loaded:
        _loaded[folder] = _load(config)
    return _loaded[folder]


ScriptDirectory.from_config = staticmethod(_load_once)
