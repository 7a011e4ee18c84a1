"""The warehouses of `make warehouses`. The tests make their tables in PostgreSQL's words, translated here."""

import re
from typing import ClassVar

from tests.inputs.warehouse.databases import Database


class Translated(Database):
    types: ClassVar[dict[str, str]] = {}

    def run(self, *statements):
        return super().run(*map(self._translate, statements))

    def _translate(self, statement):
        if table := re.fullmatch(r"CREATE TABLE (\w+) \((.*)\)", statement):
            columns = dict(column.split(" ", 1) for column in re.split(r", (?!\d)", table[2]))
            self.columns = {name: self.types.get(kind, kind) for name, kind in columns.items()}
            return self.create_table(table[1])
        if rows := re.fullmatch(r"INSERT INTO (\w+) (VALUES .*)", statement):
            return self.insert(rows[1], rows[2])
        return statement

    def create_table(self, name):
        return f"CREATE TABLE {name} ({', '.join(map(' '.join, self.columns.items()))})"

    def insert(self, name, values):
        return f"INSERT INTO {name} {values}"


class ClickHouse(Translated):
    # It has no time without a zone, so local times are text.
    types: ClassVar = {"timestamp": "String", "timestamptz": "DateTime64(6, 'UTC')", "real": "Float32"}

    def create_table(self, name):
        self.columns = {name.lower(): f"Nullable({kind})" for name, kind in self.columns.items()}
        return f"{super().create_table(name)} ENGINE = MergeTree ORDER BY tuple()"


class Trino(Translated):
    types: ClassVar = {"text": "varchar", "timestamptz": "timestamp(6) with time zone"}
    types |= {"numeric(12, 3)": "decimal(12, 3)", "numeric(3, 2)": "decimal(3, 2)"}

    def insert(self, name, values):
        casts = ", ".join(f"CAST({column} AS {kind})" for column, kind in self.columns.items())
        values = re.sub(r"(?<=\d)T(?=\d)", " ", values)
        return f"INSERT INTO {name} SELECT {casts} FROM ({values}) AS given ({', '.join(self.columns)})"


class Snowflake(Translated):
    types: ClassVar = {"timestamp": "timestamp_ntz", "timestamptz": "timestamp_tz"}
