"""The columns of a result table, as Dagster's UI lists them."""

import dagster as dg

from scoring.schema.columns import COLUMNS, COUNT, FLAG, NUMBER, SCOPE, TEXT, TIME, meanings_of

_TYPES = {TEXT: "text", COUNT: "integer", NUMBER: "number", FLAG: "boolean", TIME: "timestamp"}


def column_schema(table_name: str) -> dg.TableSchema:
    """The columns of a result table. Those of the tables that are assets are all described."""
    return dg.TableSchema(
        [
            dg.TableColumn(name, _TYPES[kind], description=meanings_of(table_name).get(name))
            for name, kind in COLUMNS[table_name].items()
            if name not in SCOPE
        ]
    )
