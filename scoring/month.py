"""Puts a month's tables together from its tally."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Key, compact
from scoring.arrays.frames import Columns
from scoring.bands.leaderboard import leaderboard_table, own_scores
from scoring.bands.scorecards import scorecards_table
from scoring.bands.shifts import shifts_table
from scoring.bands.slices import longer_leads_table, slices_table
from scoring.bands.stakes import SERIES_KEYS
from scoring.bands.tally import Tally, Warn, leave_out_on_error
from scoring.bands.tally.hits import typical_leads
from scoring.bands.tally.merging import sum_by_scope
from scoring.bands.tally.traces import trace_points
from scoring.formulas.metrics import metrics_table
from scoring.pairing.counts import rows_table
from scoring.probabilities.pairing import probability_tables
from scoring.schema.columns import LEVEL, MONTH_TABLES, MOST_POOLED_AGENTS, NO_AGENT, OPTIONAL_TABLES, SCOPE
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
    """The tables that depend on this month's rows alone, in every scope. It uses up the tally.

    `hits` stays coded. With `warn`, one of the `OPTIONAL_TABLES` is left out if it fails.
    """
    with np.errstate(all="ignore"):
        tables = probability_tables(probabilities, outcomes, timezone, rules)
        tables["presence"] = conform("presence", tally["presence"].sort_by("feed", "agent", "series"))
        tables["labels"] = conform("labels", tally["labels"].sort_by("series", "label"))
        unforecast, of_probabilities = tally["unforecast"]["series"].tolist(), tables["rows"]
        tally = sum_by_scope(tally, rules, warn)
        agents, is_named = tally["agents"], tally["agents"]["name"] != ""
        named = Columns.of(agents, SCOPE) | {"agent": np.where(is_named, agents["name"], NO_AGENT)}
        names = {key: pd.array(values, "str") for key, values in named.items() if pd.notna(values).any()}
        for name, make in _band_tables(tally, unforecast, timezone, rules).items():
            with leave_out_on_error(name, warn if name in OPTIONAL_TABLES else None):
                table = _with_names(name, make(), names)
                tables[name] = shifts_table(table, tables["scorecards"]) if name == "shifts" else table
    tables["rows"] = stack("rows", [tables["rows"], of_probabilities])
    if rules.all_leads or rules.group_by:
        # All but the main one. A lead is listed even in a month without bands, and before the groups.
        groups = agents.take(is_named & pd.notna(agents["label"])).distinct("scope")
        leads = Columns(lead=np.array(rules.all_leads, object))
        tables["scopes"] = conform("scopes", Columns.stack([leads, groups]))
    for table in tables.values():
        table["month"] = repeat_text(month, len(table))
    return {name: tables[name] for name in (*MONTH_TABLES, "scopes") if name in tables}


def _band_tables(
    tally: Tally, unforecast: list[str], timezone: str, rules: Rules
) -> dict[str, Callable[[], Any]]:
    """What makes each table. Its `agent` is a row of the tally's `agents`: an agent in one scope."""
    agents, levels = tally["agents"], tally["agent_levels"]
    codes, distinct = resolve_rules(rules, agents["name"])
    agent_levels = levels.assign(
        tolerance_pct=np.array([own.tolerance_pct for own in distinct])[codes][levels["agent"]],
        lead_count=np.array([len(own.leads) for own in distinct])[codes][levels["agent"]],
        of_all_series=pd.isna(agents["label"])[levels["agent"]],
        typical_lead_hours=typical_leads(tally["leads"], levels.size),
    )
    named = pd.Index(np.flatnonzero(agents["name"] != ""))
    times = pd.to_datetime(tally["times"]["microseconds"], unit="us", utc=True)
    hours = times.tz_convert(timezone).hour.to_numpy(np.int8, na_value=0)
    # Sums of floats depend on their order, which must not depend on the batches.
    series = tally.pop("series").sort_by("agent_level", "series")
    hits = Columns.of(tally["hits"], ["agent_level", "time", "periods", "covered"])
    hits = hits.sum_by("agent_level", "time")
    scorecards = scorecards_table(named, agent_levels, series, hits)
    # Rows that name no agent are counted in the main scope only.
    is_counted = (agents["name"] != "") | (pd.isna(agents["lead"]) & pd.isna(agents["label"]))
    counts = tally["counts"].take(is_counted[tally["counts"]["agent"]])
    counts |= Columns.of(agents, ["name", "lead"]).take(counts["agent"])
    can_pool = len(set(agents["name"][named])) <= MOST_POOLED_AGENTS
    # Where every issue is scored, no lead is longer than the scored ones.
    by_lead = () if rules.forecasts == "all" else ("hits", "superseded")

    def leaderboard() -> Columns:
        own = own_scores(tally["losses"])
        sums = tally["pairwise"], tally["questions"], rules.baseline, tally.pop("answers")
        return leaderboard_table(agents.take(own["agent"]), own, *sums)

    def coded_hits() -> Columns:
        coded = {key: pd.Categorical(levels[key]) for key in LEVEL}
        time = compact(Key(hits.pop("time"), len(times)))
        period = pd.Categorical.from_codes(time.codes, times[time.values], validate=False)
        return hits.assign(**levels.assign(**coded).take(hits.pop("agent_level")), period=period)

    def with_levels(name: str) -> Columns:
        return tally[name].assign(**levels.take(tally[name]["agent_level"]))

    return {
        "scorecards": lambda: scorecards,
        "rows": lambda: rows_table(BANDS.name, counts, timezone, rules, unforecast),
        "leaderboard": leaderboard,
        "slices": lambda: slices_table(agent_levels, series, tally["hits"], hours),
        "days": lambda: with_levels("days"),
        "metrics": lambda: metrics_table(named, series, own_scores(tally["losses"]), rules.ranges),
        "longer_leads": lambda: longer_leads_table(levels, [tally[name] for name in by_lead], scorecards),
        "hits": coded_hits,
        "traces": lambda: trace_points(tally.pop("traces")),
        "rivals": lambda: tally["pairwise"].take(slice(None if can_pool else 0)),
        "losses": lambda: tally["losses"],
        "shifts": lambda: with_levels("shared_misses"),
        "errors": lambda: tally.pop("errors").sort_by(*SERIES_KEYS, "lead_range", "zero_width"),
    }


def _with_names(name: str, table: Any, names: dict[str, Any]) -> pd.DataFrame:
    """The finished table, with a scope and a name in place of each agent's number."""
    if name == "hits":
        names = {key: pd.Categorical(values) for key, values in names.items()}
    columns = {**table, **{key: values.take(np.asarray(table["agent"])) for key, values in names.items()}}
    if "rival" in table and names:
        columns["rival"] = names["agent"].take(table["rival"])
    return pd.DataFrame(columns, copy=False) if name == "hits" else conform(name, columns)
