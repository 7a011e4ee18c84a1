"""The live pages. Each is read from the results store when it is asked for, so none can be stale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pipelines.common.links import page_path
from pipelines.common.wording import month_name, short_name
from pipelines.report.metrics import render_metrics
from pipelines.report.navigation import Navigation
from pipelines.report.page import render
from pipelines.results.alert_records import Alert
from pipelines.results.ledger import Ledger
from pipelines.results.store import ResultsStore
from pipelines.review.health import health
from pipelines.review.month import MonthReview
from pipelines.review.overview import agent_history, stored_verdicts
from pipelines.review.stored import known_alerts, stored_review
from pipelines.settings.model import Settings
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import scopes_in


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
        months = self._months(scope)
        if not months and not month and scope == MAIN:
            return self.message("No month has been scored yet", "`bandwatch run` scores the last one.")
        review = self._review(_chosen(month, months, scope), scope)
        verdicts = stored_verdicts(self.store, review.month)
        return self._page(
            "month_page",
            review=review,
            nav=Navigation(review.month, scope, lambda at, to: page_path(at, scope=to), verdicts, months),
            agent_address=lambda name: page_path(review.month, name, scope),
        )

    def agent(self, month: str | None, name: str, scope: Scope) -> str:
        month = _chosen(month, self._months(scope), scope)
        review = self._review(month, scope, name)
        if not review.agents:
            raise NoSuchPageError(f"{short_name(name)} has no results here for {month_name(month)}.")
        history = agent_history(self.store, name, scope)
        verdicts = stored_verdicts(self.store, month, name)
        months = sorted({month, *history})
        return self._page(
            "agent_page",
            review=review,
            agent=review.agents[0],
            history=history,
            nav=Navigation(month, scope, lambda at, to: page_path(at, name, to), verdicts, months),
        )

    def alerts(self) -> str:
        today = datetime.now(ZoneInfo(self.settings.timezone)).date()
        delivery: dict[str, str] = {}
        for ledger in self._ledgers():
            listed = ledger.alerts(sorted({alert.month for alert in ledger.open_alerts()}))
            delivery.update(zip(listed["key"], listed["delivery"], strict=True))
        return self._page(
            "alerts_page",
            delivery=delivery,
            mutes=[mute for mute in self.ledger.mutes() if mute.until > today],
            months=self.store.months(),
        )

    def metrics(self) -> bytes:
        months, ledgers = self.store.months(), self._ledgers()
        undelivered = {
            channel.name: sum(len(ledger.unsent(channel.name)) for ledger in ledgers)
            for channel in self.settings.channels
        }
        latest = self._review(months[-1], MAIN, for_charts=False) if months else None
        own = health(self.ledger, self.settings)
        return render_metrics(latest, own, self._open_alerts(), undelivered)

    def message(self, title: str, text: str) -> str:
        """A page that needs no store."""
        return render("message", title=title, text=text, settings=self.settings)

    def _page(self, name: str, **values: Any) -> str:
        # Otherwise days and months would be drawn in the wrong zone.
        self.store.check_timezone()
        own = health(self.ledger, self.settings)
        return render(name, **values, settings=self.settings, open_alerts=self._open_alerts(), health=own)

    def _ledgers(self) -> list[Ledger]:
        return [self.ledger, *self.outage_ledgers()]

    def _open_alerts(self) -> list[Alert]:
        """The most urgent first, and among equals the newest."""
        alerts = [alert for ledger in self._ledgers() for alert in ledger.open_alerts()]
        return sorted(alerts, key=lambda alert: (alert.urgency, -alert.raised_at.timestamp()))

    def _months(self, scope: Scope) -> list[str]:
        """Those that were scored in the scope."""
        if scope == MAIN:
            return self.store.months()
        return [
            month for month, rows in self.store.read("scopes").groupby("month") if scope in scopes_in(rows)
        ]

    def _review(
        self, month: str, scope: Scope, agent: str | None = None, for_charts: bool = True
    ) -> MonthReview:
        alerts = known_alerts(self.ledger, month)
        return stored_review(self.store, month, self.settings, alerts, scope, agent, for_charts)


def _chosen(month: str | None, months: Sequence[str], scope: Scope) -> str:
    """The month asked for, or else the latest."""
    if months and (not month or month in months):
        return month or months[-1]
    where = "" if scope == MAIN else " for that lead or group"
    raise NoSuchPageError(
        f"{short_name(month or 'No month')} has{' not' if month else ''} been scored{where}."
    )
