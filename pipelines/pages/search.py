"""The search over agents, teams and series."""

import pandas as pd

from pipelines.pages.series import known_series, read_teams
from pipelines.pages.site import Site
from pipelines.pages.tables import filter_rows
from scoring.schema.columns import NO_AGENT


def search_page(site: Site, words: str) -> str:
    """Finds the agents of every month, and the teams and series of the latest two. Exact matches first."""
    month, counts = site.scored_month(None), site.store.read("rows", columns=["agent"])
    agents = counts[counts["agent"] != NO_AGENT].groupby("agent")["month"].max()
    series = known_series(site, month)
    teams = read_teams(site, month, series).drop_duplicates(["label", "team"]).sort_values("team")
    kinds = [
        pd.DataFrame({"name": agents.index, "kind": "agent", "month": agents.array}),
        pd.DataFrame({"name": teams["team"], "kind": "team", "label": teams["label"]}),
        pd.DataFrame({"name": series.sort_values(), "kind": "series"}),
    ]
    found = pd.concat(kinds, ignore_index=True).astype("str")
    found = found.loc[filter_rows(found[["name"]], words).index]
    is_inexact = found["name"].str.lower() != words.strip().lower()
    return site.page("search_page", words=words, found=found.take(is_inexact.argsort(kind="stable")))
