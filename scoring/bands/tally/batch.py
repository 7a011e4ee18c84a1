"""Every lead and group from one pass over the rows.

All sums are by agent, so a scope is folded into the agent's name. An *entrant* is an agent within a scope.
A batch is tallied by the finest entrants: an agent at one lead, for the series that share all their groups.
Those add up to the entrants of each scope, whose tables are then made together, as if each were an agent.
"""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, code_rows, code_text, combine, compact
from scoring.bands.optional import Warn
from scoring.bands.tally import Tally
from scoring.bands.tally.merging import merge_tallies
from scoring.bands.tally.presence import presence_rows
from scoring.bands.tally.sums import SUMS, ScoredBatch, tally_pairs
from scoring.pairing.bands import BandsWithActuals
from scoring.schema.columns import NO_AGENT, SCOPE
from scoring.schema.labels import NO_LABELS, Labels, label_rows
from scoring.schema.rules import Rules
from scoring.schema.scope import UNLABELLED

# A finest entrant is named by its lead's place, its groups as JSON, and its agent, with this between them.
_BREAK = "\n"


def has_scopes(rules: Rules) -> bool:
    return bool(rules.leads or rules.group_by)


def tally_batch(
    bands: pa.Table,
    demand: pa.Table,
    timezone: str,
    rules: Rules,
    labels: Labels = NO_LABELS,
    warn: Warn | None = None,
) -> Tally:
    """Tally one month's rows for some series, at every lead. No other batch may hold rows of these series.

    With `warn`, a sum that no verdict needs is left out if it fails.
    """
    labelled = pd.DataFrame()
    if labels.names or has_scopes(rules):
        series = code_text(bands["series"])
        labelled = labels.of(series.values)
    if has_scopes(rules):
        bands = _with_groups(bands, series.codes, labelled.reindex(columns=rules.group_by).astype("str"))
    # Infinite bounds and empty groups are expected. What they make undefined ends up null.
    with np.errstate(all="ignore"):
        pairing, tallies = BandsWithActuals(bands, demand, timezone, rules), []
        # A series is never split, so a batch may be large. Each stage's rows go as soon as they can.
        del bands
        presence = presence_rows(pairing, demand)
        for place, lead in enumerate((rules.min_lead, *rules.leads)):
            batch = ScoredBatch.of(pairing, rules.model_copy(update={"min_lead": lead}))
            if place == len(rules.leads):
                del pairing
            tallies.append(
                _tally_in_scopes(batch, place, warn) if has_scopes(rules) else tally_pairs(batch, warn)
            )
            del batch
    if has_scopes(rules):
        presence["whose"] = presence["whose"].str.replace(f"^[^{_BREAK}]*{_BREAK}", "", regex=True)
    return merge_tallies(tallies, warn) | {
        "presence": presence,
        "labels": label_rows(labelled.drop("", errors="ignore")),
    }


def _tally_in_scopes(batch: ScoredBatch, place: int, warn: Warn | None) -> Tally:
    """`place` is that of the batch's lead."""
    groups = batch.pairs.agent.values.str.replace(f"(?s){_BREAK}.*", "", regex=True)
    tally = tally_pairs(replace(batch, boards=groups.factorize()[0]), warn)
    return _renamed(tally, lambda names: f"{place}{_BREAK}" + names)


def _with_groups(bands: pa.Table, series: np.ndarray, labelled: pd.DataFrame) -> pa.Table:
    """The bands with each row's groups before its agent. A row that names no agent stays as it is."""
    groups = code_rows(labelled.fillna(UNLABELLED).assign(_=0), [*labelled, "_"])
    texts = pd.Index(
        [json.dumps(row[:-1]) + _BREAK for row in groups.values.to_numpy().tolist()], dtype="str"
    )
    agent = code_text(bands["agent"], NO_AGENT)
    both = compact(combine(Coded(groups.codes[series], texts), agent))
    of_groups, of_agents = np.divmod(both.values, len(agent.values))
    names = (texts[of_groups] + agent.values[of_agents]).where(of_agents > 0, "")
    column = pa.DictionaryArray.from_arrays(
        both.codes.astype(np.int32), pa.array(names.to_numpy(), pa.string())
    )
    return bands.set_column(bands.column_names.index("agent"), "agent", column)


def _renamed(tally: Tally, rename: Callable[..., pd.Index]) -> Tally:
    """The tally with other names for its agents. What gets no name is left out."""

    def column(old: pd.Series) -> pd.Series:
        is_coded = old.dtype == "category"
        codes, names = (old.array.codes, old.array.categories) if is_coded else pd.factorize(old)
        new = rename(pd.Index(names, dtype="str"))
        return pd.Series((pd.Categorical(new) if is_coded else new.array).take(codes), old.index)

    frames = {
        name: frame.assign(**{key: column(frame[key]) for key in ("agent", "rival") if key in frame})
        for name, frame in tally.items()
    }
    kept = frames["promises"]["agent"].notna().to_numpy()
    renumbered = np.cumsum(kept, dtype=np.int32) - 1
    for name, frame in frames.items():
        if "promise" in frame:
            if not kept.all():
                frame = frame[kept[frame["promise"]]]
                frames[name] = frame.assign(promise=renumbered[frame["promise"]])
        elif "agent" in frame:
            frames[name] = frame[frame["agent"].notna()]
    return frames


def main_tally(tally: Tally, rules: Rules, warn: Warn | None) -> Tally:
    """The sums of the main scope, under the agents' own names."""
    if not has_scopes(rules):
        return tally

    def rename(names: pd.Index) -> pd.Index:
        parts = _parts(names)
        return pd.Index(parts["agent"].where(parts["place"] == 0))

    return merge_tallies([_renamed(tally, rename)], warn, regroup=True)


def scoped_tally(tally: Tally, rules: Rules, warn: Warn | None) -> tuple[Tally, pd.DataFrame]:
    """The sums of all other scopes, and their entrants.

    Returns:
        A tally whose agents are entrants; and a frame indexed by their names, with each one's `lead`,
        `label`, `group` and `agent`, and the number of its `scope`. The names sort by scope and agent.
    """
    finest = _parts(pd.Index(tally["counts"]["agent"].unique())).query("agent != ''")
    codes, texts = pd.factorize(finest["groups"])
    groups = pd.DataFrame(map(json.loads, texts), columns=range(len(rules.group_by)), dtype="str")
    views = [finest[finest["place"] > 0].assign(view=0, group="")]
    views += [finest.assign(view=place + 1, group=groups[place].array[codes]) for place in groups]
    members = pd.concat(views).astype({"group": "str"})
    members["last"] = members["group"] == UNLABELLED
    order = ["place", "view", "last", "group"]
    entrant = code_rows(members, [*order, "agent"])
    entrants = entrant.values.assign(scope=code_rows(entrant.values, order).codes)
    entrants.index = pd.Index(entrants.index.astype("str").str.zfill(9), name="entrant")
    entrants["lead"] = np.array([None, *rules.leads])[entrants["place"]]
    entrants["label"] = np.array([None, *rules.group_by])[entrants["view"]]
    entrants["group"] = entrants["group"].where(entrants["view"] > 0)
    members["entrant"] = entrants.index[entrant.codes]
    names = [members.loc[members["view"] == view, "entrant"] for view in range(len(views))]
    for_groups = tally | {name: tally[name][:0] for name in tally.keys() & SUMS if not SUMS[name].by_group}
    renamed = [
        _renamed(for_groups if view else tally, lambda old, new=new: pd.Index(new.reindex(old)))
        for view, new in enumerate(names)
    ]
    entrants = entrants[[*SCOPE, "agent", "scope"]].astype(dict.fromkeys(SCOPE, "str"))
    return merge_tallies(renamed, warn, regroup=True), entrants


def _parts(names: pd.Index) -> pd.DataFrame:
    parts = names.to_series().str.extract(
        f"(?s)(?P<place>\\d+){_BREAK}(?P<groups>.*?)(?:{_BREAK}(?P<agent>.*))?\\Z"
    )
    return parts.fillna("").astype({"place": int})
