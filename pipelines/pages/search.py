"""The search over agents, teams and series."""

import pandas as pd

from pipelines.pages.series import known_series, read_teams
from pipelines.pages.site import Site
from pipelines.pages.tables import filter_rows
from scoring.schema.columns import NO_AGENT


def _last_months(site: Site) -> pd.DataFrame:
    rows = site.store.read("rows")
    return rows[rows["agent"] != NO_AGENT].groupby("agent", as_index=False)["month"].max()


def search_page(site: Site, words: str) -> str:
    """Finds the agents of every month, and the teams and series of the latest two. Exact matches first."""
    month = site.scored_month(None)
    series = site.remember(known_series, month)
    agents = site.remember(_last_months)
    teams = site.remember(read_teams, month).drop_duplicates(["label", "team"]).sort_values("team")
    kinds = [
        pd.DataFrame({"name": agents["agent"], "kind": "agent", "month": agents["month"]}),
        pd.DataFrame({"name": teams["team"], "kind": "team", "label": teams["label"]}),
        pd.DataFrame({"name": series, "kind": "series"}),
    ]
    found = pd.concat(kinds, ignore_index=True).astype("str")
    found = found.loc[filter_rows(found[["name"]], words).index]
    found = found.sort_values(
        "name", key=lambda name: name.str.lower() != words.strip().lower(), kind="stable"
    )
    return site.page("search_page", words=words, found=found)
