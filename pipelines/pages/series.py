"""The pages of those who own series: one series, a team's, all of them, and the list of teams."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.links import series_path, team_path
from pipelines.common.wording import short_name
from pipelines.pages.alerts import faults_table
from pipelines.pages.charts.demand import first_traces
from pipelines.pages.navigation import Navigation
from pipelines.pages.outlook import series_outlook
from pipelines.pages.site import NoSuchPageError, Site
from pipelines.review.figures.gaps import typed_gaps
from pipelines.review.figures.results import Coverage, Status, typed
from pipelines.review.figures.series import series_figures
from pipelines.review.figures.tables import history_months
from pipelines.review.overview import WorstVerdict
from pipelines.review.text.advice import advice_for_series
from pipelines.review.text.explanations import explain
from scoring.planning.costs import cost_totals_table
from scoring.schema.own_rules import series_setting
from scoring.schema.scope import MAIN, UNLABELLED, Scope
from scoring.schema.tables import conform, stack


def series_page(site: Site, month: str | None, name: str | None, lead: str | None) -> str:
    """Without a name, the list of all series."""
    asked, month, path = month, site.scored_month(month), partial(series_path, name)
    if name is None:
        return site.page("team_page", **_figures(site, month, lead, None, path), label=None, team=None)
    # From a range of months, a link may lead to a series that ended within it.
    since = min([site.query.get("from", month), *_remembered(month)])
    for at in [each for each in reversed(site.store.months()) if since <= each <= month] or [month]:
        values = _figures(site, at, lead, [name], path)
        if has_results := len(values["every_lead"]) or values["gaps"]:
            break
    alerts = [
        one for one in site.alerts_of(asked) if not one.is_group_part and _is_about(one, {name}, values)
    ]
    outlook, known = series_outlook(site, name), known_series(site, at if has_results else month, series=name)
    if not (has_results or alerts or outlook["cards"] or len(known)):
        raise NoSuchPageError(f"There is no series named {short_name(name)} here.")
    traces = site.store.read("traces", [at], scope=values["nav"].scope, where={"series": name})
    values |= {"teams": typed(Coverage, read_teams(site, at, known, series=name)), **_contacts(site, [name])}
    values |= {"alerts": faults_table(alerts), "traces": first_traces(traces, values["rows"])}
    return site.page("series_page", **values, name=name, outlook=outlook)


def team_page(site: Site, month: str | None, team: str | None, scope: Scope) -> str:
    """A team is the series that share a label's value or an owner. Without one, the list of teams."""
    scored, (lead, label, _) = site.scored_month(month), scope
    teams = read_teams(site, scored, known_series(site, scored))
    if team is None:
        values = _figures(site, scored, lead, None, partial(team_path, None, None))
        rows = values["every_lead"]
        failing = rows["series"][rows["at_fault"] & ((rows["lead"] == lead) | (lead is None))]
        each = teams.assign(at_fault=teams["series"].isin(failing)).groupby(["label", "team"], as_index=False)
        counts = each.agg(series_count=("series", "size"), at_fault=("at_fault", "sum"))
        return site.page("teams_page", **values, teams=counts.sort_values("at_fault", ascending=False))
    teams = teams[teams["team"] == team]
    label = label or next(iter(teams["label"]), "team")
    members = teams["series"][teams["label"] == label].tolist()
    values = _figures(site, scored, lead, members, partial(team_path, label, team))
    alerts = _alerts_of_team(site.alerts_of(month), label, team, set(members), values)
    if not (members or alerts):
        raise NoSuchPageError(f"No series has the {short_name(label)} {short_name(team)} here.")
    totals = cost_totals_table(values["rows"]).sort_values(["target_pct", "cost"], ascending=[False, True])
    cards = site.store.read("scorecards", [scored], scope=Scope(values["nav"].scope.lead, label, team))
    values |= {"totals": totals, "cards": cards, "alerts": faults_table(alerts), **_contacts(site, members)}
    return site.page("team_page", **values, label=label, team=team)


def known_series(site: Site, month: str, **where: str) -> pd.Series:
    """Those with bands in the month or just before it."""
    rows = site.store.read(
        "presence", _remembered(month), columns=["series"], where={"feed": "bands", **where}
    )
    return rows["series"].drop_duplicates()


def read_teams(site: Site, month: str, known: pd.Series, **where: str) -> pd.DataFrame:
    """A row for each `series` and `label`, with the `team` that is its value. Its owner is a label too."""
    owners = series_setting(site.settings.series, "owner", known).dropna()
    parts = [{"series": known, "label": each, "value": UNLABELLED} for each in site.settings.scoring.group_by]
    parts += [{"series": owners.index, "label": "owner", "value": owners.to_numpy()}]
    labels = site.store.read("labels", _remembered(month), where=where)
    rows = stack("labels", [conform("labels", part) for part in (*parts, labels)])
    # Of the rows for one series and label, the last counts.
    return rows.drop_duplicates(["series", "label"], keep="last").rename(columns={"value": "team"})


def _remembered(month: str) -> list[str]:
    """The months in which a series is looked for, and its labels."""
    return history_months(month, 2) if month else []


def _figures(
    site: Site, month: str, lead: str | None, series: list[str] | None, path: Callable[..., str]
) -> dict[str, Any]:
    """What every page here shows of some series, or with None of all. `path` takes a month and a lead."""
    store, leads = site.store, [scope for scope in site.store.scopes(month) if not scope.label]

    def read(name: str, months: int = 1, key: str = "series", **where: Any) -> pd.DataFrame:
        where |= {} if series is None or name == "judged_agents" else {key: series}
        return store.read(name, [month], scope=None, where=where)

    slices = read("slices", key="slice", dimension="series", label=None)
    rules = store.rules().get(month, site.settings.scoring)
    rows = series_figures(slices, read("corrections", label=None), read, rules, site.settings.series)
    scope, faults = Scope(lead) if Scope(lead) in leads else MAIN, rows[rows["at_fault"]]
    gaps = typed_gaps(read("judged_gaps"), site.settings.timezone)
    at_fault = {*faults["agent"].unique(), *(gap.agent for gap in gaps if gap.is_stop)}
    failing = {each: _at_lead(faults, each)["agent"].nunique() for each in leads}
    verdicts = {
        each: WorstVerdict(Status.OVERCONFIDENT, n, None) if n else None for each, n in failing.items()
    }
    nav = Navigation(month, scope, lambda at, to: site.in_range(path(at, to.lead)), verdicts, store.months())
    # The shortest lead also answers for the others, as an agent's status does.
    faults = _at_lead(faults, scope) if failing[scope] or scope != MAIN else faults
    values = {"nav": nav, "rows": _at_lead(rows, scope), "every_lead": rows, "gaps": gaps, "faults": faults}
    return values | {"advice": _advice(site, month, faults), "agents_at_fault": at_fault}


def _at_lead(rows: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    return rows[rows["lead"].fillna("") == (scope.lead or "")]


def _advice(site: Site, month: str, faults: pd.DataFrame) -> str | None:
    """What to change about the agent that did worst on these series."""
    for worst in typed(Coverage, faults[:1]):
        agent = site.review(month, Scope(worst.lead), worst.agent, for_charts=False).agent(worst.agent)
        own = set(faults["series"][faults["agent"] == worst.agent])
        return advice_for_series(agent, own) or explain(agent).to_do
    return None


def _contacts(site: Site, series: list[str]) -> dict[str, str | None]:
    """The `owner` and the `runbook`, where the series share one."""
    found = {key: set(series_setting(site.settings.series, key, series)) for key in ("owner", "runbook")}
    return {key: values.pop() if len(values) == 1 else None for key, values in found.items()}


def _is_about(alert: Alert, series: set[str], values: dict[str, Any]) -> bool:
    """An alert names only its worst series, so it is also about the others on which its agent is at fault."""
    named = [note["name"] for note in alert.series]
    named += [name for figures in alert.figures for name in figures.get("series", ())]
    return alert.agent in values["agents_at_fault"] or not series.isdisjoint(named)


def _alerts_of_team(
    alerts: list[Alert], label: str, team: str, members: set[str], values: dict[str, Any]
) -> list[Alert]:
    """Of each fault, the team's own part, or else the alert that names some of its series."""
    parts = [alert for alert in alerts if alert.part == f"{label}={team}"]
    covered = {(alert.kind, alert.agent, alert.month) for alert in parts}
    rest = [
        one for one in alerts if not one.is_group_part and (one.kind, one.agent, one.month) not in covered
    ]
    return parts + [
        alert
        for alert in rest
        if _is_about(alert, members, values) or any(one["labels"].get(label) == team for one in alert.series)
    ]
