"""For `doctor`: whether the leads and labels in the settings suit the data."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from pipelines.common.wording import listed
from pipelines.review.leads import longer_leads_sentence
from pipelines.settings.model import Settings
from scoring.schema.labels import Labels
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables, in_scope

Line = tuple[Literal["ok", "warning"], str, str]


def check_scopes(tables: Tables, labels: Labels, settings: Settings) -> Iterator[Line]:
    if sentence := longer_leads_sentence(tables["longer_leads"]):
        yield "warning", "leads", sentence
    for lead in settings.scoring.leads:
        yield _check_lead(lead, in_scope(tables, "scorecards", Scope(lead)))
    series = pd.Index(tables["slices"].query("dimension == 'series'")["slice"].unique())
    labelled = labels.of(series)
    for name in settings.labels_in_use:
        yield _check_label(name, labelled.reindex(columns=[name])[name], labels)


def _check_lead(lead: str, cards: pd.DataFrame) -> Line:
    agents = cards.groupby("agent").agg(periods=("periods", "sum"), timed=("typical_lead_hours", "count"))
    lines = [f"{agents['periods'].sum():,} bands are scored."]
    if none := list(agents.index[agents["periods"] == 0]):
        lines.append(f"None was issued this far ahead by {listed(none)}.")
    if untimed := list(agents.index[(agents["periods"] > 0) & (agents["timed"] == 0)]):
        lines.append(f"Without issued_at, these are scored the same at every lead: {listed(untimed)}.")
    return "warning" if untimed or len(none) == len(agents) else "ok", f"lead {lead}", "\n".join(lines)


def _check_label(name: str, values: pd.Series, labels: Labels) -> Line:
    lines = [f"{values.count():,} of {len(values):,} scored series have one of {values.nunique():,} values."]
    if unlabelled := list(values.index[values.isna()]):
        lines.append(f"Unlabelled: {listed(unlabelled)}.")
    given = labels.listed.reindex(index=values.index, columns=[name])[name].astype("str")
    if overruled := list(values.index[given.notna() & (given != values.astype("str"))]):
        lines.append(f"[[series]] overrules the warehouse's label for {listed(overruled)}.")
    return "warning" if lines[1:] else "ok", f"label {name}", "\n".join(lines)
