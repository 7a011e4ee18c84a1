"""Reads the settings from `bandwatch.toml` and the environment.

pydantic-settings would do this, but it passes over a variable whose section is misspelt, such as
BANDWATCH_SCORNG__MIN_LEAD. The months would then be scored by other rules than were meant.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipelines.common.errors import UsageError
from pipelines.settings.model import Settings

FILE_NAME = "bandwatch.toml"
CONFIG_VARIABLE = "BANDWATCH_CONFIG"
_PREFIX = "BANDWATCH_"


def find_settings_file(path: Path | None = None) -> Path | None:
    """The file asked for, else the one `BANDWATCH_CONFIG` names, else the current folder's, if any."""
    named = path or os.environ.get(CONFIG_VARIABLE)
    if not named:
        return Path(FILE_NAME).resolve() if Path(FILE_NAME).is_file() else None
    if not Path(named).is_file():
        raise UsageError(f"The settings file {named} does not exist. `bandwatch init` writes one.")
    return Path(named).absolute()


def load_settings(path: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Read the settings. `overrides`, such as `scoring.min_lead`, win over the environment and the file."""
    file = find_settings_file(path)
    return _validated(_written(file, overrides or {}), file)


def salvage_settings(path: Path | None = None) -> Settings:
    """What is left of wrong settings without each channel and each section that cannot be used."""
    file = find_settings_file(path)

    def is_usable(part: dict[str, Any]) -> bool:
        with suppress(UsageError):
            return bool(_validated(part, file))
        return False

    values = _written(file, {})
    if isinstance(channels := values.get("channels"), list):
        values["channels"] = [channel for channel in channels if is_usable({"channels": [channel]})]
    return _validated({key: value for key, value in values.items() if is_usable({key: value})}, file)


def _written(file: Path | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The file's values, with the environment's and then the overrides put over them."""
    try:
        values = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Cannot read {file}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {file}: {error}") from None
    for name, value in [*_from_environment(), *overrides.items()]:
        *sections, key = name.split(".")
        table = values
        for section in sections:
            if not isinstance(table.get(section), dict):
                table[section] = {}
            table = table[section]
        table[key] = value
    return values


def _validated(values: dict[str, Any], file: Path | None) -> Settings:
    try:
        return Settings.model_validate(_expand(values), context={"folder": file.parent} if file else None)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the top level"
        message = problem["msg"].removeprefix("Value error, ")
        raise UsageError(f"Wrong setting at {where}: {message}") from None


def _from_environment() -> Iterator[tuple[str, Any]]:
    """`BANDWATCH_WAREHOUSE__URL=x` as `("warehouse.url", "x")`. Lists are written in JSON."""
    for variable, text in sorted(os.environ.items()):
        name = variable.removeprefix(_PREFIX).lower().replace("__", ".")
        # Other BANDWATCH_ names are the user's own, as in ${BANDWATCH_DB_PASSWORD}.
        if variable.startswith(_PREFIX) and ("." in name or name in Settings.model_fields):
            try:
                yield name, json.loads(text) if text.startswith("[") else text
            except json.JSONDecodeError as error:
                raise UsageError(f"{variable} starts like a JSON list but is not one: {error.msg}") from None


def _expand(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item) for item in value]
    return re.sub(r"\$\{(\w+)\}", _variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise UsageError(f"The settings use {match[0]}, but the environment variable {match[1]} is not set.")
    return os.environ[match[1]]
