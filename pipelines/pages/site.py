"""The live pages. Each is read from the results store when it is asked for, so none can be stale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.errors import UsageError
from pipelines.common.links import page_path, range_path
from pipelines.common.months import month_range
from pipelines.common.wording import month_name, short_name
from pipelines.pages.health import health
from pipelines.pages.metrics import render_metrics
from pipelines.pages.navigation import Navigation
from pipelines.pages.page import render, render_report
from pipelines.review.month import MonthReview
from pipelines.review.month_so_far import WatchReview
from pipelines.settings.model import Settings
from pipelines.store.ledger import Ledger
from pipelines.store.reviews import (
    agent_history,
    known_alerts,
    review_range,
    stored_review,
    stored_verdicts,
    stored_watch,
)
from pipelines.store.source_reads import total_reads
from pipelines.store.store import ResultsStore
from pipelines.store.watches import watched_days
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import scopes_in

# Pooling reads each scorecard's periods into memory, which one tap must not be able to exhaust.
MOST_POOLED_SCORECARDS = 12_000


class NoSuchPageError(Exception):
    """Nothing is stored for the month, scope or agent that was asked for."""


@dataclass
class Site:
    """`outage_ledgers` gives any that stood in for the store's while that was down."""

    settings: Settings
    store: ResultsStore
    outage_ledgers: Callable[[], Sequence[Ledger]]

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
        return self._page(
            "month_page",
            review=self.review(month, scope),
            watch=stored_watch(self.store, watched[-1], scope=scope) if is_followed else None,
            nav=nav,
            agent_address=lambda name: page_path(month, name, scope),
        )

    def agent(self, month: str | None, name: str, scope: Scope) -> str:
        months, watched = self._months(scope), self._watched(scope)
        month = _chosen(month, months, watched, scope)
        watches = {each: _about(name, stored_watch(self.store, each, name, scope)) for each in watched}
        history = agent_history(self.store, name, scope)
        offered = sorted({month, *history, *filter(watches.get, watched)})
        nav = Navigation(month, scope, lambda at, to: page_path(at, name, to), months=offered)
        if watch := watches.get(month):
            return self._watch_page(watch, name, nav)
        # PostgreSQL refuses a NUL even in a question.
        if month in watched or "\0" in name or not (review := self.review(month, scope, name)).agents:
            raise NoSuchPageError(f"{short_name(name)} has no results here for {month_name(month)}.")
        nav.verdicts = stored_verdicts(self.store, month, name)
        watch = watches[watched[-1]] if watched and month == months[-1] else None
        return self._page(
            "agent_page", review=review, agent=review.agents[0], history=history, watch=watch, nav=nav
        )

    def _watch_page(self, watch: WatchReview, agent: str | None, nav: Navigation) -> str:
        nav.verdicts = dict.fromkeys(watch.scopes)
        return self._page("watch_page", watch=watch, name=agent, nav=nav)

    def range(self, first: str | None, last: str | None, scope: Scope) -> str:
        """By default, the latest three months."""
        months = self._months(scope)
        if not (months or first or last or scope != MAIN):
            return self.month(None, scope)
        last = _chosen(last, months, (), scope)
        first = _chosen(first or [month for month in months if month <= last][-3:][0], months, (), scope)
        first, last = sorted([first, last])
        scopes = dict.fromkeys(self.store.scopes(last))
        nav = Navigation(last, scope, lambda _, to: range_path(first, last, to), scopes, months)
        review, refusal = None, None
        if len(self.store.read("scorecards", month_range(first, last), scope=scope)) > MOST_POOLED_SCORECARDS:
            refusal = (
                f"They are too many for a page. Use `bandwatch report --from {first} --to {last} --out FILE`."
            )
        else:
            try:
                [review] = review_range(self.store, first, last, [scope])
            except UsageError as error:
                refusal = str(error)
        values = {"review": review, "refusal": refusal, "first": first, "last": last, "nav": nav}
        return self._page("range_page", **values, agent_address=lambda name: page_path(last, name, scope))

    def alerts(self) -> str:
        today = clock.today(self.settings.timezone)
        delivery: dict[str, str] = {}
        alerts: list[Alert] = []
        for ledger in self._ledgers():
            alerts += ledger.open_alerts()
            listed = ledger.alerts(sorted({alert.month for alert in alerts}))
            delivery.update(zip(listed["key"], listed["delivery"], strict=True))
        return self._page(
            "alerts_page",
            faults=_by_fault(alerts),
            delivery=delivery,
            mutes=self.ledger.mutes(today),
            months=self.store.months(),
        )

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
        latest = self.review(months[-1], MAIN, for_charts=False) if months else None
        own = health(self.ledger, self.settings)
        worst = [min(fault, key=lambda alert: alert.urgency) for fault in self._open_faults()]
        return render_metrics(latest, own, worst, undelivered, total_reads(self.store))

    def message(self, title: str, text: str) -> str:
        """A page that needs no store."""
        return render("message", title=title, text=text, settings=self.settings)

    def _page(self, name: str, /, **values: Any) -> str:
        # Otherwise days and months would be drawn in the wrong zone.
        self.store.check_timezone()
        own, open_count = health(self.ledger, self.settings), len(self._open_faults())
        return render(name, **values, settings=self.settings, open_count=open_count, health=own)

    def _ledgers(self) -> list[Ledger]:
        return [self.ledger, *self.outage_ledgers()]

    def _open_faults(self) -> list[list[Alert]]:
        return _by_fault([alert for ledger in self._ledgers() for alert in ledger.open_headlines()])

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


def _by_fault(alerts: Sequence[Alert]) -> list[list[Alert]]:
    """Each alert with its groups' parts after it, the most urgent first. Parts may outlast their alert."""
    faults: list[list[Alert]] = []
    latest: dict[tuple[str, str | None], list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: (alert.is_group_part, alert.month)):
        if not alert.is_group_part or (alert.kind, alert.agent) not in latest:
            latest[alert.kind, alert.agent] = []
            faults.append(latest[alert.kind, alert.agent])
        latest[alert.kind, alert.agent].append(alert)
    return sorted(faults, key=lambda fault: (min(alert.urgency for alert in fault), fault[0].agent or ""))


def _about(agent: str, watch: WatchReview | None) -> WatchReview | None:
    """A month's problems with no agent are in every agent's look, known or not."""
    return watch if watch and (watch.levels or any(one.agent == agent for one in watch.problems)) else None
