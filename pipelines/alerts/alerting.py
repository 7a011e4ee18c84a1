"""Applies the lifecycle to the ledger. A change and the events it owes are one transaction."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import datetime

from pipelines.alerts.episodes import decide_daily, give_way
from pipelines.alerts.lifecycle import Assessment, Occasion, close, decide
from pipelines.alerts.routing import recipients, route
from pipelines.common import clock
from pipelines.common.finding import Finding
from pipelines.common.months import last_complete_month
from pipelines.review.findings.so_far import Ending
from pipelines.review.month import MonthReview
from pipelines.review.stored import known_alerts, stored_review
from pipelines.settings.model import Settings
from pipelines.store.alert_records import BY_HAND, Alert, Mute
from pipelines.store.ledger import Ledger

Reviewer = Callable[[str], MonthReview]


def month_notifies(settings: Settings, month: str, notify: bool | None) -> bool:
    """Unless told otherwise, only the last complete month does."""
    return month == last_complete_month(settings.timezone) if notify is None else notify


def notify_as_of(settings: Settings, month: str, notify: bool | None, started: datetime) -> bool | None:
    """A run's `notify`, fixed as it starts, so that it still notifies if the next month ends meanwhile."""
    return True if notify is None and month == last_complete_month(settings.timezone, started) else notify


@dataclass(frozen=True)
class Alerting:
    """Sends nothing: `pipelines.alerts.outbox` does. `key_suffix` sets a second ledger's keys apart."""

    settings: Settings
    ledger: Ledger
    key_suffix: str = ""

    def record_month(self, month: str, notify: bool | None, review_of: Reviewer | None = None) -> None:
        """Bring the alerts in line with the month's stored results. `review_of` may have them at hand."""
        with self.publishing():
            self.follow_scores(month, notify, review_of)

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """One transaction, in which no one else changes results or alerts."""
        database = self.ledger.store.database
        self.ledger.store.migrate()
        with self.ledger.lock(), database.one_connection(), database.transaction("publish"):
            yield

    def follow_scores(self, month: str, notify: bool | None, review_of: Reviewer | None = None) -> None:
        """`record_month`, for whoever is `publishing` already."""
        store, alerts = self.ledger.store, known_alerts(self.ledger, month)
        review = review_of(month) if review_of else stored_review(store, month, self.settings, alerts)
        self._apply(Assessment.of(review), alerts, notify)
        if month_notifies(self.settings, month, notify):
            alerts = known_alerts(self.ledger, month)
            closed = list(give_way(review, alerts, self._occasion(alerts, True)))
            self._record(closed, closed)
        self.ledger.mark_reviewed(month, self.ledger.current_revision(month) or 0)

    def record_watch(
        self, month: str, findings: Sequence[Finding], ending: Callable[[Alert], Ending | None]
    ) -> None:
        """Bring the watch's alerts in line with its latest look."""
        with self.ledger.lock():
            alerts = known_alerts(self.ledger, month)
            changed = decide_daily(findings, ending, alerts, self._occasion(alerts, True))
            self._record(changed, changed)

    def record_run(
        self, month: str, failure: Finding | None, notify: bool | None, skip: Collection[str] = ()
    ) -> None:
        """Record that the month's run failed, or that it did not. `skip` names channels to leave out."""
        seen = Assessment(month, [failure] if failure else [], kinds=["run_failed"])
        with self.ledger.lock():
            self._apply(seen, self.ledger.open_alerts(and_months=[month]), notify, skip)

    def release_unmuted(self) -> None:
        """Open the last complete month's muted alerts whose mute is over. Older ones are no longer news."""
        month = last_complete_month(self.settings.timezone)
        with self.ledger.lock():
            alerts = self.ledger.open_alerts(and_months=[month])
            muted = {mute.agent for mute in self.active_mutes()}
            held = [_as_finding(one) for one in alerts if one.state == "muted" and one.agent not in muted]
            if not held:
                return
            # Only the month's results can show that what was held back stands for an older alert.
            seen = Assessment(month, against_replacing=lambda alert: f"{month} has not been scored")
            if self.ledger.current_revision(month):
                known = known_alerts(self.ledger, month)
                seen = Assessment.of(stored_review(self.ledger.store, month, self.settings, known))
            self._apply(replace(seen, findings=held, kinds=()), alerts, notify=True)

    def resolve(self, keys: Collection[str]) -> None:
        """Close open alerts by hand."""
        with self.ledger.lock():
            chosen = [alert for alert in self.ledger.open_alerts() if alert.key in keys]
            closed = [close(alert, "resolved", BY_HAND, clock.now()) for alert in chosen]
            self._record(closed, closed)

    def active_mutes(self) -> list[Mute]:
        today = clock.today(self.settings.timezone)
        return [mute for mute in self.ledger.mutes() if today < mute.until]

    # Old names, until their callers have moved.
    review_scores, review_run, review_watch = record_month, record_run, record_watch

    def _occasion(self, alerts: Sequence[Alert], notifies: bool, may_escalate: bool = True) -> Occasion:
        muted = {mute.agent for mute in self.active_mutes()}
        prefix = self.settings.deployment + self.key_suffix
        told = recipients(self.ledger.deliveries({alert.month for alert in alerts}), self.settings.channels)
        return Occasion(prefix, clock.now(), notifies, may_escalate, muted, told)

    def _apply(
        self, seen: Assessment, alerts: Sequence[Alert], notify: bool | None, skip: Collection[str] = ()
    ) -> None:
        notifies = month_notifies(self.settings, seen.month, notify)
        occasion = self._occasion(alerts, notifies, notify is not False)
        changed = decide(seen, alerts, occasion)
        was_open = {alert.key for alert in alerts if alert.state == "open"}
        to_route = [alert for alert in changed if (alert.state == "open") != (alert.key in was_open)]
        if occasion.notifies:
            # A channel added since the last run gets what still stands.
            found = {finding.subject for finding in seen.findings if finding.agent not in occasion.muted}
            standing = was_open - {alert.key for alert in to_route}
            to_route += [
                a for a in alerts if a.key in standing and a.month == seen.month and a.subject in found
            ]
        self._record(changed, to_route, skip)

    def _record(
        self, changed: Sequence[Alert], to_route: Sequence[Alert], skip: Collection[str] = ()
    ) -> None:
        known = self.ledger.deliveries({alert.month for alert in to_route})
        channels = [channel for channel in self.settings.channels if channel.name not in skip]
        self.ledger.save(changed, route(to_route, known, channels))


def _as_finding(alert: Alert) -> Finding:
    return Finding(**{field.name: getattr(alert, field.name) for field in fields(Finding)})
