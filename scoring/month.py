"""Puts a month's tables together from its tally."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import sum_by
from scoring.bands.leaderboard import leaderboard_table
from scoring.bands.longer_leads import longer_leads_table
from scoring.bands.optional import Warn, leave_out_on_error
from scoring.bands.scorecards import scorecards_table
from scoring.bands.shifts import shifts_table
from scoring.bands.slices import slices_table
from scoring.bands.stakes import SERIES_KEYS
from scoring.bands.tally import Tally
from scoring.bands.tally.leads import typical_leads
from scoring.bands.tally.scopes import sum_by_scope
from scoring.formulas.metrics import metrics_table
from scoring.pairing.counts import rows_table
from scoring.probabilities.pairing import probability_tables
from scoring.schema.columns import (
    CATEGORICAL_TABLES,
    LEVEL,
    MONTH_TABLES,
    MOST_POOLED_AGENTS,
    NO_AGENT,
    SCOPE,
)
from scoring.schema.own_rules import resolve_rules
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

    The `CATEGORICAL_TABLES` stay coded. With `warn`, one of the `OPTIONAL_TABLES` is left out if it fails.
    """
    with np.errstate(all="ignore"):
        tables = probability_tables(probabilities, outcomes, timezone, rules)
    tables["presence"] = conform("presence", tally["presence"].sort_values(["feed", "agent", "series"]))
    tables["labels"] = conform("labels", tally["labels"].sort_values(["series", "label"]))
    unforecast = tally["unforecast"]["series"]
    # With thousands of agents, tallies are the largest frames of a run. Each goes as soon as it can.
    tally = sum_by_scope(tally, rules, warn)
    agents, of_bands = tally["agents"], _band_tables(tally, unforecast, timezone, rules, warn)
    del tally
    of_probabilities = tables["rows"]
    tables |= {name: _with_names(name, of_bands.pop(name), agents) for name in list(of_bands)}
    tables["rows"] = stack("rows", [tables["rows"], of_probabilities])
    with leave_out_on_error("shifts", warn):
        tables["shifts"] = shifts_table(tables.pop("shifts"), tables["scorecards"])
    if rules.all_leads or rules.group_by:
        tables["scopes"] = _other_scopes(agents, rules)
    ordered = {name: tables[name] for name in (*MONTH_TABLES, "scopes") if name in tables}
    return {name: frame.assign(month=repeat_text(month, len(frame))) for name, frame in ordered.items()}


@np.errstate(all="ignore")
def _band_tables(
    tally: Tally, unforecast: pd.Series, timezone: str, rules: Rules, warn: Warn | None
) -> Tables:
    """Their `agent` is a row of the tally's `agents`, and so stands for an agent in one scope."""
    agents = tally["agents"]
    codes, distinct = resolve_rules(rules, agents["name"])
    own = pd.DataFrame(
        {"tolerance_pct": each.tolerance_pct, "lead_count": len(each.leads)} for each in distinct
    )
    agent_levels = tally["agent_levels"].join(own.take(codes).set_axis(agents.index), on="agent")
    named = agents.index[agents["name"] != ""].rename("agent")
    # Sums of floats depend on their order, which must not depend on the batches.
    series = tally["series"].sort_values(SERIES_KEYS, ignore_index=True)
    hits = sum_by(tally["hits"][["agent_level", "period", "periods", "covered"]], ["agent_level", "period"])
    leads = agent_levels.assign(typical_lead_hours=typical_leads(tally["leads"]))
    scorecards = scorecards_table(named, leads, series, hits)
    # Rows that name no agent are counted in the main scope only.
    counted = (agents["name"] != "") | (agents["lead"].isna() & agents["label"].isna())
    counts = tally["counts"][counted.to_numpy()[tally["counts"]["agent"]]]
    slices = slices_table(agent_levels, series, tally["hits"], timezone)
    # A series is judged once at each lead, among all the agent's series.
    of_all_series = agents["label"].isna().to_numpy()[slices["agent"]]
    slices["clear_failure"] = slices["clear_failure"].astype("boolean").where(of_all_series)
    can_pool = agents["name"][named].nunique() <= MOST_POOLED_AGENTS
    optional = {
        "leaderboard": lambda: leaderboard_table(
            agents, tally["own"], tally["pairwise"], tally["questions"], rules.baseline, tally.pop("answers")
        ),
        "metrics": lambda: metrics_table(named, series, tally["own"], rules.ranges),
        "longer_leads": lambda: longer_leads_table(
            agent_levels, [tally["hits"], tally["superseded"]], scorecards, rules
        ),
        "traces": lambda: _with_times(tally["traces"]).sort_values("agent", kind="stable"),
        "rivals": lambda: tally["pairwise"] if can_pool else tally["pairwise"][:0].copy(),
        "losses": lambda: tally["losses"],
        "shifts": lambda: _with_levels(tally["shared_misses"], agent_levels),
        "errors": lambda: tally["errors"].sort_values([*SERIES_KEYS, "lead_range", "zero_width"]),
    }
    tables = {
        "scorecards": scorecards,
        "rows": rows_table(
            BANDS.name, counts, timezone, rules, unforecast.tolist(), agents[["name", "lead"]]
        ),
        "slices": slices,
        "hits": _with_times(_with_levels(hits, agent_levels)),
        "days": _with_levels(tally["days"], agent_levels),
    }
    for name, make in optional.items():
        with leave_out_on_error(name, warn):
            tables[name] = make()
    return tables


def _with_names(name: str, frame: pd.DataFrame, agents: pd.DataFrame) -> pd.DataFrame:
    """The finished table, with a scope and a name in place of each agent's number."""
    numbers, names = frame["agent"].to_numpy(), pd.Categorical(agents["name"].replace("", NO_AGENT))
    columns = {key: pd.Categorical(agents[key])[numbers] for key in SCOPE if agents[key].notna().any()}
    columns |= {key: names[frame[key].to_numpy()] for key in ("agent", "rival") if key in frame}
    frame = frame.assign(**columns)
    return frame if name in CATEGORICAL_TABLES else conform(name, frame)


def _other_scopes(agents: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """All but the main one. A lead is listed even in a month without bands, and before the groups."""
    groups = agents.loc[agents["label"].notna() & (agents["name"] != ""), SCOPE].drop_duplicates()
    return conform("scopes", pd.concat([pd.DataFrame({"lead": rules.all_leads}, dtype="str"), groups]))


def _with_levels(frame: pd.DataFrame, agent_levels: pd.DataFrame) -> pd.DataFrame:
    rows = frame["agent_level"].to_numpy()
    level = {name: pd.Categorical(agent_levels[name])[rows] for name in LEVEL}
    return frame.drop(columns="agent_level").assign(agent=agent_levels["agent"].to_numpy()[rows], **level)


def _with_times(frame: pd.DataFrame) -> pd.DataFrame:
    period = pd.Categorical(frame["period"])
    times = pd.DatetimeIndex(period.categories.to_numpy(np.int64).view("M8[us]"), tz="UTC")
    return frame.assign(period=period.rename_categories(times))
