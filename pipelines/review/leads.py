"""What to say when bands issued further ahead than the scored ones do worse."""

import pandas as pd

from pipelines.common.wording import listed, percent, short_name
from scoring.schema.rules import parse_duration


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
