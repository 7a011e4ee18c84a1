"""What to say when a lead scores nothing of an agent, or bands issued further ahead do worse."""

import pandas as pd

from pipelines.common.wording import listed, percent, short_name, short_names
from scoring.schema.periods import parse_duration

_MOST_SENTENCES = 5


def unscored_leads(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """By agent, each lead at which it has no band to score, with the note that says why."""
    rows = rows[rows["lead"].notna() & rows["label"].isna()]
    keys = [rows[name] for name in ("month", "agent", "lead")]
    any_scored = (rows["reason"] == "scored").groupby(keys).transform("any")
    found: dict[str, dict[str, str]] = {}
    for row in rows[(rows["reason"] == "late") & rows["note"].notna() & ~any_scored].itertuples():
        found.setdefault(row.agent, {})[row.lead] = row.note
    return found


def unscored_leads_sentences(notes: dict[str, dict[str, str]]) -> list[str]:
    """From `unscored_leads`. Each agent is named once, with all who share its leads and its note."""
    alike: dict[tuple[str, str], list[str]] = {}
    for agent, leads in sorted(notes.items()):
        which = " or ".join(sorted(leads, key=parse_duration))
        alike.setdefault((which, list(leads.values())[-1]), []).append(agent)
    sentences = [
        f"Nothing of {short_names(agents)} is checked at {which}. {note}"
        for (which, note), agents in alike.items()
    ]
    if others := [agent for agents in list(alike.values())[_MOST_SENTENCES:] for agent in agents]:
        return [*sentences[:_MOST_SENTENCES], f"Some lead also checks nothing of {short_names(others)}."]
    return sentences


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
    return (
        f"Bands issued further ahead are not scored, and do worse: {listed(examples, between='; ')}. "
        f"To score them, set leads = [{leads}] under [scoring]."
    )
