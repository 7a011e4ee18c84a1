"""The live pages. What is slow to work out is kept only while the store stays as it is, so none is stale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.errors import UsageError
from pipelines.common.links import page_path, range_path, series_path
from pipelines.common.months import add_months, month_range, parse_month
from pipelines.common.wording import command, month_name, short_name
from pipelines.pages.alerts import faults_table, group_by_fault, read_card
from pipelines.pages.health import health
from pipelines.pages.metrics import render_metrics
from pipelines.pages.navigation import Navigation
from pipelines.pages.page import render, render_report
from pipelines.review.figures.owners import Owners
from pipelines.review.month import MonthReview
from pipelines.review.month_so_far import WatchReview
from pipelines.review.ranges import RangeReview
from pipelines.settings.model import Settings
from pipelines.store.ledger import Ledger
from pipelines.store.outlook import read_outlook
from pipelines.store.pooling import review_range
from pipelines.store.reviews import (
    agent_history,
    known_alerts,
    stored_review,
    stored_verdicts,
    stored_watch,
)
from pipelines.store.source_reads import total_reads
from pipelines.store.store import ResultsStore
from pipelines.store.watches import watched_days
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import scopes_in
from scoring.schema.tables import conform

# Pooling reads each scorecard's periods into memory, which one tap must not be able to exhaust.
MOST_POOLED_SCORECARDS = 12_000
_MOST_KEPT = 8
_Value = TypeVar("_Value")


class NoSuchPageError(Exception):
    """Nothing is stored for the month, scope or agent that was asked for."""


@dataclass
class Site:
    """What every page reads from, and the pages of a month, an agent, a range and the alerts.

    Attributes:
        outage_ledgers: Gives any that stood in for the store's while that was down.
        query: That of the address which is being answered.
        kept: What `remember` has worked out, oldest first.
    """

    settings: Settings
    store: ResultsStore
    outage_ledgers: Callable[[], Sequence[Ledger]]
    query: Mapping[str, str] = field(default_factory=dict)
    kept: dict[tuple[Any, ...], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.ledger = Ledger(self.store)

    def month(self, month: str | None, scope: Scope) -> str:
        months, watched = self._months(scope), self._watched(scope)
        if not (months or month or scope != MAIN or watched):
            return self.message("No month has been scored yet", "`bandwatch run` scores the last one.")
        month = _chosen(month, months, watched, scope)
        nav = Navigation(month, scope, lambda at, to: page_path(at, scope=to), months=[*months, *watched])
        if month in watched and (watch := stored_watch(self.store, month, scope=scope)):
            return self._watch_page(watch, None, nav)
        nav.verdicts = stored_verdicts(self.store, month)
        is_followed = watched and month == months[-1]
        return self.page(
            "month_page",
            review=self.remember(Site.review, month, scope),
            watch=stored_watch(self.store, watched[-1], scope=scope) if is_followed else None,
            nav=nav,
            alerts=self._alerts_table(month, None),
            agent_address=lambda name: page_path(month, name, scope),
        )

    def agent(self, month: str | None, name: str, scope: Scope) -> str:
        months, watched = self._months(scope), self._watched(scope)
        history = agent_history(self.store, name, scope)
        month = _chosen(month or max(history, default=None), months, watched, scope)
        watches = {each: _about(name, stored_watch(self.store, each, name, scope)) for each in watched}
        offered = sorted({month, *history, *filter(watches.get, watched)})
        nav = Navigation(month, scope, lambda at, to: self.in_range(page_path(at, name, to)), months=offered)
        if watch := watches.get(month):
            return self._watch_page(watch, name, nav)
        if month in watched or not (review := self.review(month, scope, name)).agents:
            raise NoSuchPageError(f"{short_name(name)} has no results here for {month_name(month)}.")
        nav.verdicts = stored_verdicts(self.store, month, name)
        watch = watches[watched[-1]] if watched and month == months[-1] else None
        values = {"history": history, "watch": watch, "nav": nav, "alerts": self._alerts_table(month, name)}
        contact = review.owners.contact(name, [])
        return self.page("agent_page", review=review, agent=review.agents[0], **values, **contact)

    def _watch_page(self, watch: WatchReview, agent: str | None, nav: Navigation) -> str:
        nav.verdicts = dict.fromkeys(watch.scopes)
        contact = Owners(self.settings, conform("labels")).contact(agent, [])
        alerts = self._alerts_table(watch.month, agent)
        return self.page("watch_page", watch=watch, name=agent, nav=nav, alerts=alerts, **contact)

    def range(self, first: str | None, last: str | None, scope: Scope) -> str:
        """By default, the latest three months. It may reach into months that lack the scope."""
        months = self.store.months()
        if not (months or first or last or scope != MAIN):
            return self.month(None, scope)
        last = _valid(last) if last else _chosen(None, months, (), scope)
        first, last = sorted(
            [_valid(first) if first else max(add_months(last, -2), min(months, default=last)), last]
        )
        scopes = dict.fromkeys(scopes_in(self.store.read("scopes", month_range(first, last))))
        if scope not in scopes:
            raise NoSuchPageError("These months were not scored for that lead or group.")
        nav = Navigation(last, scope, lambda _, to: range_path(first, last, to), scopes, months)
        review, refusal = None, None
        if len(self.store.read("scorecards", month_range(first, last), scope=scope)) > MOST_POOLED_SCORECARDS:
            report = command(
                "report", **{"from": first}, to=last, lead=scope.lead, by=scope.label, out="FILE"
            )
            refusal = f"They are too many for a page. Use `{report}`."
        else:
            try:
                review = self.remember(Site._review_range, first, last, scope)
                nav.month = max(review.months, default=last)
            except UsageError as error:
                refusal = str(error)
        here = replace(self, query={**self.query, "from": first, "to": last})
        return here.page("range_page", review=review, refusal=refusal, first=first, last=last, nav=nav)

    def _review_range(self, first: str, last: str, scope: Scope) -> RangeReview:
        return review_range(self.store, first, last, [scope])[0]

    def alerts(self) -> str:
        faults = faults_table(alert for ledger in self._ledgers() for alert in ledger.headlines())
        return self.page("alerts_page", faults=faults, months=self.store.months())

    def report(self, *reviews: MonthReview) -> str:
        """A month as one file. It may be mailed on, so it links to the pages only at `report_url`."""
        verdicts = stored_verdicts(self.store, reviews[0].month)
        return render_report(*reviews, verdicts=verdicts, live_url=self.settings.report_url)

    def range_report(self, first: str, last: str, scopes: Sequence[Scope]) -> str:
        return render("range_report", reviews=review_range(self.store, first, last, scopes))

    def metrics(self) -> bytes:
        self.store.check_timezone()
        months, ledgers = self.store.months(), self._ledgers()
        undelivered = {
            channel.name: sum(len(ledger.unsent(channel.name)) for ledger in ledgers)
            for channel in self.settings.channels
        }
        latest = self.remember(Site.review, months[-1], MAIN) if months else None
        own = health(self.ledger, self.settings)
        worst = [min(fault, key=lambda alert: alert.urgency) for fault in self._open_faults()]
        outlook = read_outlook(self.store, first_agent=True)
        return render_metrics(latest, own, worst, undelivered, total_reads(self.store), outlook)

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
        return render(
            template,
            **values,
            settings=self.settings,
            query=self.query,
            health=health(self.ledger, self.settings),
            open_count=len(self._open_faults()),
            mutes=(mutes := self.ledger.mutes(today)),
            mute_until=today + timedelta(days=30),
            read_card=partial(read_card, self._ledgers(), mutes),
            came_from=self._range,
            in_range=self.in_range,
            series_address=lambda name: self.in_range(series_path(name, month, lead)),
        )

    def state(self) -> tuple[Any, ...]:
        """Differs after any change to the results, to their judgement or to the alerts that are open."""
        alerts = [(one.key, one.summary, one.still_open_because) for one in self.ledger.open_headlines()]
        return self.store.stamp(), *self.ledger.review_times().values(), *alerts

    def remember(self, work_out: Callable[..., _Value], *arguments: Any) -> _Value:
        """Call a function of the site, unless its result is still good."""
        key = self.state(), work_out, arguments
        if (value := self.kept.pop(key, None)) is None:
            value = work_out(self, *arguments)
        self.kept[key] = value
        for age, old in enumerate(reversed(list(self.kept))):
            if age >= _MOST_KEPT or old[0] != key[0]:
                self.kept.pop(old, None)
        return value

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

    def _alerts_table(self, month: str, agent: str | None) -> pd.DataFrame:
        """Those of an agent, or with None, those that concern no agent."""
        return faults_table(alert for alert in self.alerts_of(month, agent) if alert.agent == agent)

    def _ledgers(self) -> list[Ledger]:
        return [self.ledger, *self.outage_ledgers()]

    def _open_faults(self) -> list[list[Alert]]:
        return group_by_fault(alert for ledger in self._ledgers() for alert in ledger.open_headlines())

    def _months(self, scope: Scope) -> list[str]:
        """Those that were scored in the scope."""
        if scope == MAIN:
            return self.store.months()
        return [
            month for month, rows in self.store.read("scopes").groupby("month") if scope in scopes_in(rows)
        ]

    def _watched(self, scope: Scope) -> list[str]:
        """The months after the latest scored one that the daily watch has looked at in the scope."""
        latest = max(self.store.months(), default="")
        months = [month for month in watched_days(self.store) if month > latest]
        if scope == MAIN:
            return months
        return [
            month for month in months if (watch := stored_watch(self.store, month)) and scope in watch.scopes
        ]

    def review(
        self, month: str, scope: Scope, agent: str | None = None, for_charts: bool = True
    ) -> MonthReview:
        alerts = known_alerts(self.ledger, month, agent)
        return stored_review(self.store, month, self.settings, alerts, scope, agent, for_charts)


def _chosen(month: str | None, scored: Sequence[str], watched: Sequence[str], scope: Scope) -> str:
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


def _about(agent: str, watch: WatchReview | None) -> WatchReview | None:
    """A month's problems with no agent are in every agent's look, known or not."""
    return watch if watch and (watch.levels or any(one.agent == agent for one in watch.problems)) else None
