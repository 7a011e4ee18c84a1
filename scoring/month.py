"""Puts a month's tables together from its tally."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import sum_by
from scoring.bands.leaderboard import leaderboard
from scoring.bands.longer_leads import longer_leads_table
from scoring.bands.optional import Warn, make_optional
from scoring.bands.scorecards import scorecards_table
from scoring.bands.slices import slices_table
from scoring.bands.tally import Tally
from scoring.bands.tally.batch import has_scopes, main_tally, scoped_tally
from scoring.bands.tally.leads import typical_leads
from scoring.bands.tally.traces import CELL
from scoring.formulas.metrics import metrics_table
from scoring.pairing.counts import rows_table
from scoring.probabilities.pairing import probability_tables
from scoring.schema.columns import MONTH_TABLES, MOST_POOLED_AGENTS, OPTIONAL_TABLES, PACKED_TABLES, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS
from scoring.schema.tables import Tables, conform, repeat_text, stack


def month_tables(
    month: str,
    tally: Tally,
    probabilities: pa.Table,
    outcomes: pa.Table,
    timezone: str,
    rules: Rules,
    warn: Warn | None = None,
) -> Tables:
    """The tables that depend on this month's rows alone, in every scope.

    The `PACKED_TABLES` come packed. With `warn`, one of the `OPTIONAL_TABLES` is left out if it fails.
    """
    with np.errstate(all="ignore"):
        tables = probability_tables(probabilities, outcomes, timezone, rules)
        tables = _with_bands(tables, tally, timezone, rules, warn)
        if has_scopes(rules):
            # With thousands of agents, tallies are the largest frames of a run. Each goes as soon as it can.
            tally, entrants = scoped_tally(tally, rules, warn)
            of_entrants = _band_tables(tally, timezone, rules, warn, entrants)
            del tally
            _add_other_scopes(tables, of_entrants, entrants, rules)
    return {name: frame.assign(month=repeat_text(month, len(frame))) for name, frame in tables.items()}


def _with_bands(tables: Tables, tally: Tally, timezone: str, rules: Rules, warn: Warn | None) -> Tables:
    """The tables of the probabilities, and those of the bands in the main scope."""
    of_bands = _band_tables(main_tally(tally, rules, warn), timezone, rules, warn)
    presence = tally["presence"].rename(columns={"whose": "agent"})
    tables |= of_bands | {
        "rows": stack("rows", [of_bands["rows"], tables["rows"]]),
        "presence": conform("presence", presence.sort_values(["feed", "agent", "series"])),
        "labels": conform("labels", tally["labels"].sort_values(["series", "label"])),
    }
    return {name: tables[name] for name in MONTH_TABLES if name in tables}


def _add_other_scopes(tables: Tables, of_entrants: Tables, entrants: pd.DataFrame, rules: Rules) -> None:
    """Move each entrant's rows from `of_entrants` to the end of `tables`, with their scope and agent."""
    leads = pd.DataFrame({"lead": rules.leads}, dtype="str")
    # A lead is listed even in a month without bands, and before the groups.
    tables["scopes"] = conform("scopes", pd.concat([leads, entrants[SCOPE]]).drop_duplicates())
    coded = entrants[[*SCOPE, "agent"]].reset_index(drop=True).astype("category")
    # An optional table that failed in any scope is left out whole.
    for name in OPTIONAL_TABLES:
        if name not in tables or name not in of_entrants:
            tables.pop(name, None)
            of_entrants.pop(name, None)
    for name in list(of_entrants):
        frame = of_entrants.pop(name)
        entrant = pd.Categorical(frame["agent"])
        places = entrants.index.get_indexer(entrant.categories)[entrant.codes]
        named = coded.take(places).set_axis(frame.index)
        if "rival" in frame:
            named["rival"] = frame["rival"].map(entrants["agent"])
        frame = frame.assign(**named)
        if name in PACKED_TABLES:
            tables[name] = _stack_packed(tables[name], frame)
        else:
            tables[name] = stack(name, [tables[name], conform(name, frame)])
    slices = tables["slices"]
    # A series is judged once at each lead, among all the agent's series.
    slices["clear_failure"] = slices["clear_failure"].where(slices["label"].isna())


def _stack_packed(main: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """One after the other, with their columns still coded."""
    if main.empty or others.empty:
        return others if main.empty else main
    columns = {}
    for name, column in others.items():
        if name in SCOPE:
            codes = np.concatenate([np.full(len(main), -1, np.int8), column.array.codes])
            columns[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            columns[name] = pd.api.types.union_categoricals([main[name], column])
        else:
            columns[name] = np.concatenate([main[name], column])
    return pd.DataFrame(columns, copy=False)


def _band_tables(
    tally: Tally, timezone: str, rules: Rules, warn: Warn | None, entrants: pd.DataFrame | None = None
) -> Tables:
    """With `entrants`, each agent of the tally stands for one in a scope. So no table may add agents up."""
    agents = pd.Index(tally["counts"]["agent"], name="agent").unique().drop("", errors="ignore").sort_values()
    # Sums of floats depend on their order, which must not depend on the batches.
    promises, cells = tally["promises"], tally["cells"].sort_values(CELL, ignore_index=True)
    hits = sum_by(tally["hits"][["promise", "period", "periods", "covered"]], ["promise", "period"])
    leads = promises.assign(typical_lead_hours=typical_leads(tally["leads"]))
    scorecards = scorecards_table(agents, leads, cells, hits, rules.tolerance_pct)
    rivals = len(agents) if entrants is None else entrants["agent"].nunique()
    unforecast = tally["unforecast"]["series"].drop_duplicates()
    asked = None if entrants is None else entrants["lead"]
    optional = {
        "metrics": lambda: metrics_table(agents, cells, tally["own"], rules.ranges),
        "leaderboard": lambda: leaderboard(
            tally["own"], tally["pairwise"], tally["tasks"], rules.baseline, entrants, tally["answers"]
        ),
        "longer_leads": lambda: longer_leads_table(
            promises, [tally["hits"], tally["superseded"]], scorecards, rules
        ),
        "traces": lambda: conform("traces", _with_times(tally["traces"]).sort_values("agent", kind="stable")),
        "rivals": lambda: conform("rivals", tally["pairwise"] if rivals <= MOST_POOLED_AGENTS else None),
        "losses": lambda: conform("losses", tally["losses"]),
        "errors": lambda: conform("errors", tally["errors"].sort_values([*CELL, "lead_range", "zero_width"])),
    }
    return {
        "scorecards": scorecards,
        "rows": rows_table(BANDS.name, tally["counts"], timezone, rules, unforecast, asked),
        "slices": slices_table(promises, cells, tally["hits"], timezone, rules),
        **make_optional(optional, warn),
        "hits": _with_times(_with_promises(hits, promises)),
        "spread": _with_promises(tally["spread"], promises),
        "days": conform("days", _with_promises(tally["days"], promises)),
    }


def _with_promises(frame: pd.DataFrame, promises: pd.DataFrame) -> pd.DataFrame:
    rows = frame["promise"].to_numpy()
    columns = {name: pd.Categorical(column)[rows] for name, column in promises.items()}
    others = {name: column.array for name, column in frame.items() if name != "promise"}
    return pd.DataFrame(columns | others, copy=False)


def _with_times(frame: pd.DataFrame) -> pd.DataFrame:
    period = pd.Categorical(frame["period"])
    times = pd.DatetimeIndex(period.categories.to_numpy(np.int64).view("M8[us]"), tz="UTC")
    return frame.assign(period=period.rename_categories(times))
