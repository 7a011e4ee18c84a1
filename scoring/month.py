"""Puts a month's tables together from its tally."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import sum_by
from scoring.bands.leaderboard import leaderboard
from scoring.bands.scorecards import scorecards_table
from scoring.bands.slices import slices_table
from scoring.bands.tally import Tally
from scoring.bands.traces import CELL
from scoring.formulas.metrics import metrics_table
from scoring.probabilities.pairing import probability_tables
from scoring.rows.counts import rows_table
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS
from scoring.schema.tables import MONTH_TABLES, MOST_POOLED_AGENTS, Tables, conform, stack


@np.errstate(all="ignore")
def month_tables(
    month: str, tally: Tally, probabilities: pa.Table, outcomes: pa.Table, timezone: str, rules: Rules
) -> Tables:
    """The tables that depend on this month's rows alone."""
    agents = pd.Index(tally["counts"]["agent"], name="agent").unique().drop("", errors="ignore").sort_values()
    # Sums of floats depend on their order, which must not depend on the batches.
    cells = tally["cells"].sort_values(CELL, ignore_index=True)
    hits = sum_by(tally["hits"][["promise", "period", "periods", "covered"]], ["promise", "period"])
    tables = probability_tables(probabilities, outcomes, timezone, rules)
    band_rows = rows_table(BANDS.name, tally["counts"], timezone, rules, tally["unforecast"]["series"])
    tables |= {
        "scorecards": scorecards_table(agents, tally["promises"], cells, hits, rules.tolerance_pct),
        "rows": stack("rows", [band_rows, tables["rows"]]),
        "metrics": metrics_table(agents, cells, tally["own"], rules.ranges),
        "slices": slices_table(tally["promises"], cells, tally["hits"], timezone, rules.tolerance_pct),
        "leaderboard": leaderboard(
            tally["own"], tally["pairwise"], tally["tasks"]["tasks"].sum(), rules.baseline
        ),
        "traces": conform("traces", _with_times(tally["traces"]).sort_values("agent", kind="stable")),
        "hits": conform("hits", _with_times(_with_promises(hits, tally["promises"]))),
        "spread": conform("spread", _with_promises(tally["spread"], tally["promises"])),
        "days": conform("days", _with_promises(tally["days"], tally["promises"])),
        "rivals": conform("rivals", tally["pairwise"] if len(agents) <= MOST_POOLED_AGENTS else None),
        "losses": conform("losses", tally["losses"]),
        "errors": conform("errors", tally["errors"].sort_values([*CELL, "lead_range", "zero_width"])),
    }
    return {name: tables[name].assign(month=month) for name in MONTH_TABLES}


def _with_promises(frame: pd.DataFrame, promises: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([promises.take(frame["promise"]).set_axis(frame.index), frame], axis=1)


def _with_times(frame: pd.DataFrame) -> pd.DataFrame:
    microseconds = frame["period"].to_numpy(np.int64)
    return frame.assign(period=pd.DatetimeIndex(microseconds.view("M8[us]"), tz="UTC"))
