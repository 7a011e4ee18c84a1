from dataclasses import replace

import pandas as pd
import pyarrow as pa

from pipelines.inputs.snapshots.fingerprint import row_hashes
from scoring.schema.conversion import source_table
from scoring.schema.sources import DEMAND


def test_a_later_column_counts_only_where_it_is_filled():
    rows = source_table(
        DEMAND, pd.DataFrame({"series": "a", "period": "2026-03-01", "actual": [1, 2]}), "UTC"
    )
    wider = replace(DEMAND, columns=DEMAND.columns | {"later": "number"})

    def same_as_before(*values):
        later = rows.append_column("later", pa.array(values, pa.float64()))
        return list(row_hashes(wider, later) == row_hashes(DEMAND, rows))

    assert same_as_before(None, None) == [True, True]
    assert same_as_before(None, 0) == [True, False]
