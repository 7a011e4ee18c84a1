"""The pages of those who own series: one series, a team's, all of them, and the list of teams."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.links import series_path, team_path
from pipelines.common.wording import short_name
from pipelines.pages.alerts import faults_table
from pipelines.pages.navigation import Navigation
from pipelines.pages.outlook import series_outlook
from pipelines.pages.site import NoSuchPageError, Site
from pipelines.review.figures.gaps import typed_gaps
from pipelines.review.figures.results import Coverage, typed
from pipelines.review.figures.series import series_figures
from pipelines.review.figures.status import Status
from pipelines.review.figures.tables import history_months
from pipelines.review.overview import WorstVerdict
from pipelines.review.text.advice import advice_for_series
from pipelines.review.text.explanations import explain
from scoring.planning.costs import cost_totals_table
from scoring.schema.scope import MAIN, UNLABELLED, Scope
from scoring.schema.series import series_setting
from scoring.schema.tables import conform, stack

# How far back a series is looked for, and its labels.
_MONTHS_REMEMBERED = 2


def series_page(site: Site, month: str | None, name: str | None, lead: str | None) -> str:
    """Without a name, the list of all series."""
    if name is None:
        values = _figures(site, month, lead, None, lambda at, to: series_path(None, at, to))
        return site.page("team_page", **values, label=None, team=None)
    alerts, month = site.alerts_of(month), site.scored_month(month)
    outlook = series_outlook(site, name)
    # From a range of months, a link may lead to a series that ended within it.
    since = min(site.query.get("from", month), history_months(month, _MONTHS_REMEMBERED)[0]) if month else ""
    for at in [each for each in reversed(site.store.months()) if since <= each <= month] or [month]:
        values = _figures(site, at, lead, pd.Series([name]), lambda at, to: series_path(name, at, to))
        if len(values["every_lead"]) or values["gaps"]:
            break
    alerts = [one for one in alerts if not one.is_group_part and _is_about(one, {name}, values)]
    if not (
        alerts
        or outlook["cards"]
        or len(values["every_lead"])
        or values["gaps"]
        or (site.remember(known_series, month) == name).any()
    ):
        raise NoSuchPageError(f"There is no series named {short_name(name)} here.")
    teams = site.remember(read_teams, at)
    traces = site.store.read("traces", [at], scope=Scope(values["nav"].scope.lead))
    return site.page(
        "series_page",
        **values,
        **_contacts(site, pd.Series([name])),
        name=name,
        outlook=outlook,
        teams=typed(Coverage, teams[teams["series"] == name]),
        traces=traces[traces["series"] == name],
        alerts=faults_table(alerts).sort_values("agent", key=pd.Series.notna, kind="stable"),
    )


def team_page(site: Site, month: str | None, label: str | None, team: str | None, lead: str | None) -> str:
    """A team is the series that share a label's value or an owner. Without one, the list of teams."""
    scored = site.scored_month(month)
    teams = site.remember(read_teams, scored)
    if team is None:
        values = _figures(site, month, lead, None, lambda at, to: team_path(None, None, at, to))
        rows = values["every_lead"]
        failing = rows["series"][rows["at_fault"] & ((rows["lead"] == lead) | (lead is None))]
        each = teams.assign(at_fault=teams["series"].isin(failing)).groupby(["label", "team"], as_index=False)
        counts = each.agg(series_count=("series", "size"), at_fault=("at_fault", "sum"))
        return site.page("teams_page", **values, teams=counts.sort_values("at_fault", ascending=False))
    teams = teams[teams["team"] == team]
    label = label or next(iter(teams["label"]), "team")
    members = teams["series"][teams["label"] == label]
    values = _figures(site, month, lead, members, lambda at, to: team_path(label, team, at, to))
    alerts = _alerts_of_team(site.alerts_of(month), label, team, set(members), values)
    if members.empty and not alerts:
        raise NoSuchPageError(f"No series has the {short_name(label)} {short_name(team)} here.")
    return site.page(
        "team_page",
        **values,
        **_contacts(site, members),
        label=label,
        team=team,
        totals=cost_totals_table(values["rows"]).sort_values(["target_pct", "cost"], ascending=[False, True]),
        cards=site.store.read("scorecards", [scored], scope=Scope(values["nav"].scope.lead, label, team)),
        alerts=faults_table(alerts),
    )


def known_series(site: Site, month: str) -> pd.Series:
    """Those with bands in the month or just before it."""
    presence = site.store.read("presence", history_months(month, _MONTHS_REMEMBERED) if month else [])
    return presence["series"][presence["feed"] == "bands"].drop_duplicates().sort_values()


def read_teams(site: Site, month: str) -> pd.DataFrame:
    """A row for each `series` and `label`, with the `team` that is its value. Its owner is a label too."""
    labels = site.store.read("labels", history_months(month, _MONTHS_REMEMBERED) if month else [])
    series = site.remember(known_series, month)
    owners = series_setting(site.settings.series, "owner", series).dropna()
    # Of the rows for one series and label, the last counts.
    parts = [
        {"series": series, "label": each, "value": UNLABELLED} for each in site.settings.scoring.group_by
    ]
    parts += [{"series": owners.index, "label": "owner", "value": owners.to_numpy()}]
    rows = stack("labels", [conform("labels", part) for part in (*parts, labels)])
    return rows.drop_duplicates(["series", "label"], keep="last").rename(columns={"value": "team"})


def _every_series(site: Site, month: str) -> tuple[list[Scope], pd.DataFrame]:
    """A month's leads, and its `series_figures` at all of them."""
    leads = [scope for scope in site.store.scopes(month) if not scope.label]

    def read(name: str, months: int = 1) -> pd.DataFrame:
        return site.store.read(name, [month], scope=None)

    slices, corrections = (
        pd.concat([site.store.read(name, [month], scope=each) for each in leads])
        for name in ("slices", "corrections")
    )
    rules = site.store.rules().get(month, site.settings.scoring)
    return leads, series_figures(slices, corrections, read, rules, site.settings.series)


def _figures(
    site: Site, month: str | None, lead: str | None, series: pd.Series | None, path: Callable[..., str]
) -> dict[str, Any]:
    """What every page here shows of some series, or with None of all. `path` takes a month and a lead."""
    store, month = site.store, site.scored_month(month)
    leads, rows = site.remember(_every_series, month)
    scope, gaps = Scope(lead) if Scope(lead) in leads else MAIN, store.read("judged_gaps", [month])
    if series is not None:
        rows, gaps = (frame[frame["series"].isin(series)] for frame in (rows, gaps))
    at_lead = {each: rows[rows["lead"].fillna("") == (each.lead or "")] for each in leads}
    failing = {each: own["agent"][own["at_fault"]].nunique() for each, own in at_lead.items()}
    verdicts = {
        each: WorstVerdict(Status.OVERCONFIDENT, n, None) if n else None for each, n in failing.items()
    }
    # The shortest lead also answers for the others, as an agent's status does.
    faults = at_lead[scope] if failing[scope] or scope != MAIN else rows
    return {
        "nav": Navigation(
            month, scope, lambda at, to: site.in_range(path(at, to.lead)), verdicts, store.months()
        ),
        "rows": at_lead[scope],
        "every_lead": rows,
        "faults": (faults := faults[faults["at_fault"]]),
        "advice": _advice(site, month, faults),
        "gaps": (gaps := typed_gaps(gaps, site.settings.timezone)),
        "agents_at_fault": {
            *rows["agent"][rows["at_fault"]].unique(),
            *(gap.agent for gap in gaps if gap.is_stop),
        },
    }


def _advice(site: Site, month: str, faults: pd.DataFrame) -> str | None:
    """What to change about the agent that did worst on these series."""
    for worst in typed(Coverage, faults[:1]):
        agent = site.review(month, Scope(worst.lead), worst.agent, for_charts=False).agent(worst.agent)
        return (
            advice_for_series(agent, set(faults["series"][faults["agent"] == worst.agent]))
            or explain(agent).to_do
        )
    return None


def _contacts(site: Site, series: pd.Series) -> dict[str, str | None]:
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
    return parts + [
        alert
        for alert in alerts
        if not alert.is_group_part and (alert.kind, alert.agent, alert.month) not in covered
        if _is_about(alert, members, values)
        or any(note["labels"].get(label) == team for note in alert.series)
    ]
