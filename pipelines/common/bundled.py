"""Finds the files that ship with Bandwatch: inside the package in a wheel, beside it in a checkout."""

from importlib.metadata import version
from pathlib import Path

RELEASE = version("bandwatch")
_PACKAGE = Path(__file__).resolve().parents[1]


def bundled_path(name: str) -> Path:
    """The path of `dagster.yaml`, or of something under `sql`."""
    root = _PACKAGE if (_PACKAGE / "dagster.yaml").exists() else _PACKAGE.parent
    return root / name
