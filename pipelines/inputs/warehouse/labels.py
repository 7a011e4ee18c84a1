"""Labels on series in the warehouse: from `labels_query`, or else from the table that `load` fills."""

from collections.abc import Iterator

import pandas as pd
import sqlalchemy as sa

from pipelines.common.database import explain
from pipelines.common.months import month_bounds
from pipelines.inputs.warehouse.dialects import dialect_of
from pipelines.inputs.warehouse.own_tables import check_own_tables
from pipelines.inputs.warehouse.queries import find_query
from pipelines.inputs.warehouse.sessions import read_in_session
from pipelines.settings.model import WarehouseSettings
from scoring.schema.sources import LABELS


def read_labels(settings: WarehouseSettings, timezone: str, month: str) -> pd.DataFrame:
    """`series` and a column for each label. A query may use :start and :end to give those of the month."""
    dialect = dialect_of(settings.url)
    query = find_query(settings, LABELS)
    bounds = dialect.exact_bounds(*month_bounds(month, timezone))

    def read(connection: sa.Connection) -> Iterator[pd.DataFrame]:
        # A table of that name that is the user's own may have any columns.
        if query.file or check_own_tables(connection, [LABELS.name], timezone):
            try:
                result = connection.execute(query.bound_to(bounds))
                # Some databases put names in capitals.
                names = list(map(str.lower, result.keys()))
                yield pd.DataFrame(result.all(), columns=names, dtype=object)
            except sa.exc.SQLAlchemyError as error:
                raise explain(f"read {query.origin}", settings.url, error) from None

    found = list(read_in_session(settings, timezone, read)) if query.file or dialect.is_loadable else []
    if not found:
        return pd.DataFrame({"series": []})
    if query.file:
        return found[0]
    return found[0].pivot(index="series", columns="label", values="value").reset_index()
