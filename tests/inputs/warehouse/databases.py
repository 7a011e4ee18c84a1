"""A database as its owner and as Bandwatch see it."""

import io
from datetime import datetime
from pathlib import Path

import pandas as pd
from pydantic import SecretStr

from pipelines.common.database import make_engine
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.inputs.warehouse.reader import Warehouse
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings
from scoring.schema.sources import SOURCES

BANDS_HEADER = "agent,series,period,target_pct,low,high\n"


def utc(text):
    return datetime.fromisoformat(text + "Z")


def frame(name, csv):
    kinds = SOURCES[name].columns
    rows = pd.read_csv(io.StringIO(csv), dtype=str, keep_default_na=False, na_values=[""])
    for column in rows:
        if kinds[column] == "time":
            rows[column] = pd.to_datetime(rows[column], utc=True, format="ISO8601")
        elif kinds[column] == "number":
            rows[column] = rows[column].map(float)
    return rows.reindex(columns=list(kinds))


class Database:
    def __init__(self, url, timezone="UTC"):
        self.url, self.timezone = url, timezone
        self.kind = url.partition(":")[0]
        self.queries = {}

    def run(self, *statements):
        """Run the owner's SQL. Returns the last statement's rows."""
        with make_engine(SecretStr(self.url)).begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def create(self, table, columns, rows):
        """`columns` are written in PostgreSQL's words, and `rows` as in VALUES."""
        self.run(f"CREATE TABLE {table} ({columns})", f"INSERT INTO {table} VALUES {', '.join(rows)}")

    def use(self, encoding="utf-8", **queries):
        """Set the user's own queries, such as bands_query="SELECT …"."""
        for setting, text in queries.items():
            self.queries[setting] = f"{setting}.sql"
            Path(f"{setting}.sql").write_text(text, encoding)

    @property
    def settings(self):
        warehouse = {"url": self.url, **self.queries}
        return Settings.model_validate({"timezone": self.timezone, "warehouse": warehouse})

    def configure(self, more=""):
        """Write the settings file that commands read."""
        lines = [f'{key} = "{value}"' for key, value in {"url": self.url, **self.queries}.items()]
        Path("bandwatch.toml").write_text(
            "\n".join([f'timezone = "{self.timezone}"', "[warehouse]", *lines, more])
        )

    def load(self, advance=None, **csv_by_source):
        load_frames(self.settings, {name: frame(name, csv) for name, csv in csv_by_source.items()}, advance)

    def chunks(self, source, month="2025-03"):
        return Warehouse(self.settings.warehouse, self.timezone).read_month(source, month)

    def read(self, source, columns="", month="2025-03"):
        """The month's rows as sorted tuples of the named columns, or of all."""
        return self._sorted(source, columns, list(self.chunks(source, month)))

    def reread(self, source, columns="", month="2025-03", until=None):
        """As `read`, but through the kept days. Also returns how many rows were pulled."""
        monitor = Monitor(self.settings)
        chunks = list(monitor.reread_month(source, month, until))
        return self._sorted(source, columns, chunks), monitor.reads["rows"]

    def _sorted(self, source, columns, chunks):
        assert all(chunk.schema == source.schema for chunk in chunks)
        names = columns.split() or source.columns
        rows = [tuple(row[name] for name in names) for chunk in chunks for row in chunk.to_pylist()]
        return sorted(rows, key=lambda row: [(value is None, value) for value in row])
