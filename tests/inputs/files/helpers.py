"""Reading files as the commands do, and the sample of each layout."""

from pathlib import Path

import click
import pandas as pd
from click.testing import CliRunner

from pipelines.cli.reading import read_given_files, reading_options

SAMPLES = Path(__file__).parent / "samples"
# Each sample with the options it needs.
SAMPLE_OPTIONS = {
    "canonical.csv": [],
    "probabilities.csv": [],
    "prophet.csv": ["--agent", "prophet", "--series", "db", "--target-pct", "80"],
    "nixtla.csv": [],
    "amazon_forecast.csv": ["--agent", "amazon"],
    "bigquery.csv": ["--agent", "bigquery", "--map", "series=cluster"],
    "snowflake.csv": ["--agent", "snowflake", "--series", "all", "--target-pct", "95%"],
    "autogluon.csv": ["--agent", "chronos"],
    "hub": [],
}


def _plain(cell):
    if isinstance(cell, pd.Timestamp):
        return cell.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    return None if pd.isna(cell) else cell


class Frames(dict):
    """The frames that were read, by source name. `said` is what went to stderr."""

    said = ""

    def rows(self, source, columns):
        """Some columns as sorted tuples, with times as text in UTC and None for what is empty."""
        values = [list(map(_plain, self[source][name])) for name in columns.split()]
        return sorted(zip(*values, strict=True), key=lambda row: [(cell is None, cell) for cell in row])

    def bands(self, columns):
        return self.rows("forecast_bands", columns)

    def actuals(self):
        return self.rows("realised_demand", "series period actual")


def read(*arguments, timezone="UTC"):
    frames = Frames()

    @click.command()
    @reading_options
    def command(**options):
        frames.update(read_given_files(timezone, **options))

    result = CliRunner().invoke(
        command, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False
    )
    assert not result.stdout
    frames.said = result.stderr
    return frames


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        pd.testing.assert_frame_equal(found[name], expected[name], check_exact=True)
