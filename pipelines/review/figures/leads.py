"""What to say when a lead scores nothing of an agent, or bands issued further ahead do worse."""

import pandas as pd

from pipelines.common.wording import listed, percent, short_name, short_names
from pipelines.review.figures.results import Row, typed
from scoring.schema.periods import parse_duration

_MOST_SENTENCES = 5


def unscored_leads(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """By agent, each lead at which it has no band to score, with the note that says why."""
    counts = typed(Row, rows[rows["lead"].notna() & rows["label"].isna()])
    scored = {(row.month, row.agent, row.lead) for row in counts if row.reason == "scored"}
    found: dict[str, dict[str, str]] = {}
    for row in counts:
        if row.reason == "late" and row.note and (row.month, row.agent, row.lead) not in scored:
            found.setdefault(row.agent, {})[str(row.lead)] = row.note
    return found


def unscored_leads_sentences(notes: dict[str, dict[str, str]]) -> list[str]:
    """From `unscored_leads`. Each agent is named once, with all who share its leads and its note."""
    alike: dict[tuple[str, str], list[str]] = {}
    for agent, leads in sorted(notes.items()):
        which = " or ".join(sorted(leads, key=parse_duration))
        alike.setdefault((which, list(leads.values())[-1]), []).append(agent)
    said = [f"Nothing of {short_names(who)} is checked at {at}. {why}" for (at, why), who in alike.items()]
    others = short_names(agent for agents in list(alike.values())[_MOST_SENTENCES:] for agent in agents)
    return said[:_MOST_SENTENCES] + ([f"Some lead also checks nothing of {others}."] if others else [])


def longer_leads_sentence(longer_leads: pd.DataFrame) -> str | None:
    """From rows of the `longer_leads` table. It names each agent's worst, and what to set."""
    if longer_leads.empty:
        return None
    rows = longer_leads.assign(gap=longer_leads["coverage_pct"] - longer_leads["target_pct"])
    worst = rows.sort_values(["evidence", "gap"]).drop_duplicates("agent")
    examples = [
        f"{short_name(row.agent)} covered {percent(row.coverage_pct)} of {percent(row.target_pct)} "
        f"promised at {row.lead_time}" + (", which may be chance" if row.evidence == "weak" else "")
        for row in worst.itertuples()
    ]
    leads = ", ".join(f'"{lead}"' for lead in sorted(set(rows["suggested_lead"]), key=parse_duration))
    told = f"Bands issued further ahead are not scored, and do worse: {listed(examples, between='; ')}."
    return f"{told} To score them, set leads = [{leads}] under [scoring]."
