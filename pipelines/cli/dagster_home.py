"""The Dagster instance that `run` and `ui` share, and the environment of the processes they start."""

import os
from pathlib import Path

import pipelines
from pipelines.cli.options import config_path
from pipelines.common.bundled import bundled_path
from pipelines.common.files import write_whole
from pipelines.settings.file import CONFIG_VARIABLE, find_settings_file
from pipelines.settings.model import Settings

# Dagster imports from this folder first. By default it is where the user stands, which may hold other code.
CODE_FOLDER = str(Path(pipelines.__file__).parents[1])


def dagster_home(settings: Settings) -> Path:
    """DAGSTER_HOME, or a folder of Bandwatch's own. One without a `dagster.yaml` is given Bandwatch's."""
    home = Path(os.environ.get("DAGSTER_HOME") or settings.state_folder / "dagster").expanduser().absolute()
    if not (home / "dagster.yaml").exists():
        write_whole(home / "dagster.yaml", bundled_path("dagster.yaml").read_bytes())
    return home


def child_variables(settings: Settings) -> dict[str, str]:
    """What a Dagster process needs to find the same settings, instance and code as this one."""
    file = find_settings_file(config_path())
    # Without a safe path, a folder named `pipelines` where the user stands would be imported instead.
    variables = {"DAGSTER_HOME": str(dagster_home(settings)), "PYTHONSAFEPATH": "1"}
    return variables | ({CONFIG_VARIABLE: str(file)} if file else {})
