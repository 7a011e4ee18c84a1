"""Addresses: of a month in the Dagster UI, of the live pages, and of what an alert is about."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

from pipelines.common.alert import Finding
from scoring.schema.scope import MAIN, Scope

UI_PORT, PAGES_PORT = 3000, 3001
DEFAULT_UI_URL = f"http://127.0.0.1:{UI_PORT}"
# The live pages are all in one folder and link to each other by these relative addresses, so they work
# under any path prefix. Names go in the query, where no proxy or browser tidies their slashes and dots.
ALERTS_PATH = "alerts"
# Chats and proxies refuse a far longer address, so an endless name gets its month's page.
_LONGEST_PATH = 1500


class Addresses(Protocol):
    """What the settings say of where things are served."""

    ui_url: str
    report_url: str | None
    dagster: Any


class AlertLinks(NamedTuple):
    link: str
    ui_link: str


def _asset_page(ui_url: str, *key: str) -> str:
    return f"{ui_url.rstrip('/')}/assets/{'/'.join(key)}"


def month_page(ui_url: str, month: str | None, key_parts: Sequence[str] = ()) -> str:
    """A month's scorecards in Dagster, or else the list of months."""
    page = _asset_page(ui_url, *key_parts, "scorecards") + "?view=partitions"
    return f"{page}&partition={month}" if month else page


def page_path(month: str | None, agent: str | None = None, scope: Scope = MAIN) -> str:
    """The live page of a month, or of one agent in it. Without a month: the latest."""
    return _path("month" if agent is None else "agent", scope, month=month, name=agent)


def range_path(first: str, last: str, scope: Scope = MAIN) -> str:
    return _path("range", scope, **{"from": first, "to": last})


def series_path(name: str | None, month: str | None = None, lead: str | None = None) -> str:
    """The page of a series. Without a name: the list of all."""
    return _path("series", Scope(lead), month=month, name=name)


def team_path(label: str | None, name: str | None, month: str | None = None, lead: str | None = None) -> str:
    """The page of the series whose label has that value, or with the label `owner`, of an owner's."""
    return _path("team", Scope(lead, label), month=month, name=name)


def alert_path(alert: Finding, team: Mapping[str, str] | None = None) -> str:
    """The page that explains an alert. `team` has the labels of the channel that reads it, if any."""
    # A failed run or a trial may be about a month that has no results, and so no page.
    if alert.kind in ("run_failed", "test"):
        return ALERTS_PATH
    # An alert keeps the lead that it was sent with, while its figures follow a month that is corrected.
    lead = alert.figures[0].get("lead", alert.lead) if alert.figures else alert.lead
    if alert.kind == "agent_stopped":
        # A lead that was dropped has no results to show.
        lead = None
    if alert.is_group_part:
        team = alert.labels
    elif not team and alert.owner and alert.part == f"owner={alert.owner}":
        team = {"owner": alert.owner}
    if alert.agent is None and len(alert.series) == 1:
        path = series_path(alert.series[0]["name"], alert.month, lead)
    elif team and (alert.series or alert.group):
        path = team_path(*next(iter(team.items())), alert.month, lead)
    else:
        path = page_path(alert.month, alert.agent, alert.scope._replace(lead=lead))
    return path if len(path) <= _LONGEST_PATH else page_path(alert.month)


def _path(page: str, scope: Scope, **asked: str | None) -> str:
    asked |= {"lead": scope.lead, "by": scope.label, "group": scope.group}
    query = urlencode({key: value for key, value in asked.items() if value is not None})
    return f"{page}?{query}" if query else page


def live_link(settings: Addresses, path: str) -> str | None:
    """The whole address of a live page, or None if it is not known where readers reach the pages."""
    if settings.report_url:
        return f"{settings.report_url.rstrip('/')}/{path}"
    return f"http://127.0.0.1:{PAGES_PORT}/{path}" if settings.ui_url.rstrip("/") == DEFAULT_UI_URL else None


def alert_links(settings: Addresses, alert: Finding, team: Mapping[str, str] | None = None) -> AlertLinks:
    """`link` is the live page that explains an alert, or else Dagster's page, which `ui_link` always is."""
    url, parts = settings.ui_url, settings.dagster.key_parts
    ui_link = month_page(url, alert.month, parts)
    if alert.is_provisional:
        ui_link = _asset_page(url, *parts, "watch")
    return AlertLinks(live_link(settings, alert_path(alert, team)) or ui_link, ui_link)
