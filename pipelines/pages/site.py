"""The live pages. Each reads from the store what it shows and keeps nothing, so none is stale."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.errors import UsageError
from pipelines.common.links import page_path, range_path, series_path
from pipelines.common.months import add_months, month_range, parse_month
from pipelines.common.wording import command, month_name, short_name
from pipelines.pages.alerts import faults_table, open_faults, read_card
from pipelines.pages.health import health
from pipelines.pages.metrics import render_metrics
from pipelines.pages.navigation import Navigation
from pipelines.pages.page import render, render_report
from pipelines.review.month import MonthReview
from pipelines.review.month_so_far import WatchReview
from pipelines.settings.alerts import agent_settings
from pipelines.settings.model import Settings
from pipelines.store import reviews
from pipelines.store.ledger import Ledger
from pipelines.store.pooling import review_range
from pipelines.store.store import ResultsStore
from scoring.schema.scope import MAIN, Scope, scopes_in

# Pooling reads each scorecard's periods into memory, which one tap must not be able to exhaust.
MOST_POOLED_SCORECARDS = 12_000


class NoSuchPageError(Exception):
    """Nothing is stored for the month, scope or agent that was asked for."""


@dataclass
class Site:
    """What every page reads from, and the pages of a month, an agent, a range and the alerts.

    Attributes:
        outage_ledgers: Gives any that stood in for the store's while that was down.
        query: That of the address which is being answered.
    """

    settings: Settings
    store: ResultsStore
    outage_ledgers: Callable[[], Sequence[Ledger]]
    query: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.ledger = Ledger(self.store)

    def month(self, month: str | None, scope: Scope) -> str:
        months, watched = self._months(scope), self._watched(scope)
        if not (months or month or scope != MAIN or watched):
            return self.message("No month has been scored yet", "`bandwatch run` scores the last one.")
        month = _chosen(month, months, watched, scope)
        nav = Navigation(month, scope, lambda at, to: page_path(at, scope=to), months=[*months, *watched])
        if month in watched:
            return self._results_page("watch_page", nav, None, watched[month])
        watch = watched[max(watched)] if watched and month == months[-1] else None
        review, address = self.review(month, scope), partial(page_path, month, scope=scope)
        return self._results_page("month_page", nav, None, watch, review=review, agent_address=address)

    def agent(self, month: str | None, name: str, scope: Scope) -> str:
        months, watched = self._months(scope), self._watched(scope, name)
        history = reviews.agent_history(self.store, name, scope)
        month = _chosen(month or max(history, default=None), months, watched, scope)
        # A month's problems with no agent are in every agent's look, known or not.
        own = {at: one for at, one in watched.items() if one.levels or any(p.agent for p in one.problems)}
        nav = Navigation(month, scope, lambda at, to: self.in_range(page_path(at, name, to)))
        nav.months = sorted({month, *history, *own})
        if month in own:
            return self._results_page("watch_page", nav, name, own[month])
        if month in watched or not (review := self.review(month, scope, name)).agents:
            raise NoSuchPageError(f"{short_name(name)} has no results here for {month_name(month)}.")
        watch = own.get(max(watched)) if watched and month == months[-1] else None
        return self._results_page("agent_page", nav, name, watch, review=review, history=history)

    def _results_page(
        self, template: str, nav: Navigation, agent: str | None, watch: WatchReview | None, **values: Any
    ) -> str:
        """The page of a month or of a month so far, for an agent or with None for all."""
        if watch and watch.month == nav.month:
            nav.verdicts = dict.fromkeys(watch.scopes)
        else:
            nav.verdicts = reviews.stored_verdicts(self.store, nav.month, agent)
        alerts = faults_table(one for one in self.alerts_of(nav.month, agent) if one.agent == agent)
        contact = agent_settings(self.settings.agents, agent)
        values |= {"owner": contact.owner, "runbook": contact.runbook}
        return self.page(template, **values, nav=nav, name=agent, watch=watch, alerts=alerts)

    def range(self, first: str | None, last: str | None, scope: Scope) -> str:
        """By default, the latest three months. It may reach into months that lack the scope."""
        months = self.store.months()
        if not (months or first or last or scope != MAIN):
            return self.month(None, scope)
        last = _valid(last) if last else _chosen(None, months, (), scope)
        first = _valid(first) if first else max(add_months(last, -2), min(months, default=last))
        first, last = sorted([first, last])
        read = partial(self.store.read, months=month_range(first, last))
        if scope not in (scopes := dict.fromkeys(scopes_in(read("scopes")))):
            raise NoSuchPageError("These months were not scored for that lead or group.")
        nav = Navigation(last, scope, lambda _, to: range_path(first, last, to), scopes, months)
        here = replace(self, query={**self.query, "from": first, "to": last})
        page = partial(here.page, "range_page", first=first, last=last, nav=nav)
        if len(read("scorecards", scope=scope, columns=["agent"])) > MOST_POOLED_SCORECARDS:
            options = {"from": first, "to": last, "lead": scope.lead, "by": scope.label, "out": "FILE"}
            return page(refusal=f"They are too many for a page. Use `{command('report', **options)}`.")
        try:
            [review] = review_range(self.store, first, last, [scope])
        except UsageError as error:
            return page(refusal=str(error))
        nav.month = max(review.months, default=last)
        return page(refusal=None, review=review)

    def alerts(self) -> str:
        faults = faults_table(alert for ledger in self._ledgers() for alert in ledger.headlines())
        return self.page("alerts_page", faults=faults, months=self.store.months())

    def report(self, *parts: MonthReview) -> str:
        """A month as one file. It may be mailed on, so it links to the pages only at `report_url`."""
        verdicts = reviews.stored_verdicts(self.store, parts[0].month)
        return render_report(*parts, verdicts=verdicts, live_url=self.settings.report_url)

    def range_report(self, first: str, last: str, scopes: Sequence[Scope]) -> str:
        return render("range_report", reviews=review_range(self.store, first, last, scopes))

    def metrics(self) -> bytes:
        self.store.check_timezone()
        latest = self.review(month, for_charts=False) if (month := self.scored_month(None)) else None
        return render_metrics(self.settings, self._ledgers(), latest)

    def message(self, title: str, text: str, offers_search: bool = False, root: str = "") -> str:
        """A page that needs no store. `root` is the way from its address to the pages' folder."""
        values = {"title": title, "text": text, "offers_search": offers_search, "root": root}
        return render("message", **values, settings=self.settings, query=self.query)

    def page(self, template: str, /, **values: Any) -> str:
        """Render a live page, with what all of them have."""
        # Otherwise days and months would be drawn in the wrong zone.
        self.store.check_timezone()
        today, nav = clock.today(self.settings.timezone), values.get("nav")
        month, lead = (nav.month or None, nav.scope.lead) if nav else (None, None)
        mutes = self.ledger.mutes(today)
        ledgers, own_health = self._ledgers(), health(self.ledger, self.settings)
        values |= {"settings": self.settings, "query": self.query, "health": own_health}
        values |= {"open_count": len(open_faults(ledgers)), "read_card": partial(read_card, ledgers, mutes)}
        values |= {"mutes": mutes, "mute_until": today + timedelta(days=30)}
        values["series_address"] = lambda name: self.in_range(series_path(name, month, lead))
        return render(template, **values, came_from=self._range, in_range=self.in_range)

    @property
    def _range(self) -> list[str]:
        """The first and the last month of the range that the reader came from, if any."""
        return [_valid(self.query[key]) for key in ("from", "to") if {"from", "to"} <= self.query.keys()]

    def in_range(self, path: str) -> str:
        """A page's address, with the range of months that it should lead back to."""
        return "{}{}from={}&to={}".format(path, "?&"["?" in path], *self._range) if self._range else path

    def scored_month(self, month: str | None) -> str:
        """The latest scored month up to the one asked for, or else the first. Empty if there is none."""
        months = self.store.months()
        earlier = [each for each in months if not month or each <= _valid(month)]
        return max(earlier, default=min(months, default=""))

    def alerts_of(self, month: str | None, agent: str | None = None) -> list[Alert]:
        """Every open alert, and the month's others."""
        months = [month or self.scored_month(None)]
        return [alert for ledger in self._ledgers() for alert in ledger.open_alerts(months, agent)]

    def _ledgers(self) -> list[Ledger]:
        return [self.ledger, *self.outage_ledgers()]

    def _months(self, scope: Scope) -> list[str]:
        """Those that were scored in the scope."""
        if scope == MAIN:
            return self.store.months()
        return [at for at, rows in self.store.read("scopes").groupby("month") if scope in scopes_in(rows)]

    def _watched(self, scope: Scope, agent: str | None = None) -> dict[str, WatchReview]:
        """The daily watch's look, in the scope, at each month after the latest scored one."""
        latest = max(self.store.months(), default="")
        months = [month for month in self.store.watched_days() if month > latest]
        looks = {month: reviews.stored_watch(self.store, month, agent, scope) for month in months}
        return {month: look for month, look in looks.items() if look and scope in (MAIN, *look.scopes)}

    def review(
        self, month: str, scope: Scope = MAIN, agent: str | None = None, for_charts: bool = True
    ) -> MonthReview:
        alerts = reviews.known_alerts(self.ledger, month, agent)
        return reviews.stored_review(self.store, month, self.settings, alerts, scope, agent, for_charts)


def _chosen(month: str | None, scored: Sequence[str], watched: Collection[str], scope: Scope) -> str:
    """The month asked for, or else the latest. A verdict comes before a month so far."""
    month = month or max(scored or watched, default=None)
    if month and (month in scored or month in watched):
        return month
    where = "" if scope == MAIN else " for that lead or group"
    raise NoSuchPageError(f"{short_name(month or 'The latest month')} has not been scored{where}.")


def _valid(month: str) -> str:
    try:
        return parse_month(month)
    except UsageError:
        raise NoSuchPageError(f"{short_name(month)} is not a month.") from None
