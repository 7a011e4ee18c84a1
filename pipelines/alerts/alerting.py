"""Records in the ledger what happens to alerts. A change and the events that it owes are one transaction."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime

from pipelines.alerts.evidence import MonthEvidence
from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.month_rules import Notify, failed_run_changes, finding_changes, month_changes
from pipelines.alerts.stages import run_stages
from pipelines.alerts.transitions import Cause, Change
from pipelines.alerts.watch_rules import Ending, early_warning_changes, watch_changes
from pipelines.common import clock
from pipelines.common.alert import BY_HAND, Alert
from pipelines.common.errors import DamagedMonthError
from pipelines.common.finding import Finding
from pipelines.common.months import add_months, last_complete_month
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Mute, find_mute
from pipelines.store.ledger import Ledger
from pipelines.store.reviews import is_before_any_rows, known_alerts, latest_month, stored_review

# An alert that was resolved by hand stays quiet for a horizon, which may touch this many months.
_OUTLOOK_MONTHS = 7
_publishing: ContextVar[Ledger | None] = ContextVar("publishing", default=None)


def month_notifies(settings: Settings, month: str, notify: bool | None) -> bool:
    """Whether the month's run sends alerts. Unless told otherwise, only the last complete month does."""
    return month == last_complete_month(settings.timezone) if notify is None else notify


def notify_as_of(settings: Settings, month: str, notify: bool | None, started: datetime) -> bool | None:
    """A run's `notify`, fixed as it starts, so that it still notifies if the next month ends meanwhile."""
    return True if notify is None and month == last_complete_month(settings.timezone, started) else notify


@dataclass(frozen=True)
class Alerting:
    """Changes the alerts of one ledger, and sends nothing. `key_suffix` sets a second ledger's keys apart."""

    settings: Settings
    ledger: Ledger
    key_suffix: str = ""

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """One transaction, in which no one else changes results or alerts. An inner one joins it."""
        if _publishing.get() is self.ledger:
            yield
            return
        database = self.ledger.store.database
        self.ledger.store.migrate()
        with self.ledger.lock(), database.one_connection(), database.transaction("publish"):
            token = _publishing.set(self.ledger)
            try:
                yield
            finally:
                _publishing.reset(token)

    def record_month(self, month: str, notify: bool | None) -> None:
        """Bring the alerts in line with the month's stored results."""
        sends = self._may_send(month, notify)
        with self.publishing(), self._updating(alerts := known_alerts(self.ledger, month)) as known:
            evidence = self._evidence(month, alerts)
            if sends is not Notify.ALL and is_before_any_rows(self.ledger.store, month):
                # A backfill may reach back further than the data, which is no fault.
                evidence = replace(evidence, findings=[])
            run_stages(month_changes(evidence, known, sends), known)
            if sends is Notify.ALL:
                run_stages(early_warning_changes(evidence, known), known)
            self._restate_later_alerts(month, known)
            self.ledger.mark_reviewed(month)

    def _restate_later_alerts(self, month: str, known: KnownAlerts) -> None:
        """A later month's open alerts quote streaks and corrections, which this month may have changed."""
        latest = latest_month(self.ledger.store)
        subjects = {one.subject for one in known.alerts if one.state == "open" and one.month == latest}
        if latest > month and subjects:
            # A damaged month has its own alert, and must not fail this one.
            with suppress(DamagedMonthError):
                evidence = self._evidence(latest, known_alerts(self.ledger, latest))
                found = [finding for finding in evidence.findings if finding.subject in subjects]
                run_stages(finding_changes(replace(evidence, findings=found), known, Notify.NONE), known)

    def record_watch(self, month: str, findings: Sequence[Finding], ending: Ending) -> None:
        """Bring the watch's alerts in line with its latest look."""
        with self.ledger.lock(), self._updating(known_alerts(self.ledger, month)) as known:
            run_stages(watch_changes(findings, ending, known), known)

    def record_outlook(self, month: str, findings: Sequence[Finding], ending: Ending) -> None:
        """Bring the outlook's alerts in line with it. Nothing else changes them."""
        with self.ledger.lock():
            alerts = self.ledger.open_alerts([add_months(month, -back) for back in range(_OUTLOOK_MONTHS)])
            with self._updating([alert for alert in alerts if alert.is_from_outlook]) as known:
                run_stages(watch_changes(findings, ending, known), known)

    def record_run(
        self, month: str, failure: Finding | None, notify: bool | None, skip: Collection[str] = ()
    ) -> None:
        """Record that the month's run failed, or that it did not. `skip` names channels to leave out."""
        with self.ledger.lock(), self._updating(self.ledger.open_alerts(and_months=[month])) as known:
            known.channels = [channel for channel in known.channels if channel.name not in skip]
            run_stages(failed_run_changes(month, failure, known, self._may_send(month, notify)), known)

    def release_unmuted(self) -> None:
        """Open the last complete month's muted alerts whose mute is over. Older ones are no longer news."""
        month = last_complete_month(self.settings.timezone)
        with self.ledger.lock():
            alerts, mutes = self.ledger.open_alerts(and_months=[month]), self.mutes()
            if not (due := [one for one in alerts if one.state == "muted" and not find_mute(mutes, one)]):
                return
            # Only the month's results can show that what was held back stands for an older alert.
            evidence = MonthEvidence(month, why_not_replaced=lambda alert: f"{month} has not been scored")
            if month in self.ledger.store.months():
                evidence = self._evidence(month, known_alerts(self.ledger, month))
            evidence = replace(evidence, findings=due)
            with self._updating(alerts) as known:
                run_stages(finding_changes(evidence, known, Notify.ALL), known)

    def resolve(self, keys: Collection[str], author: str | None = None, reason: str | None = None) -> None:
        """Close open alerts by hand."""
        why = BY_HAND + (f" by {author}" if author else "") + (f": {reason}" if reason else ".")
        with self.ledger.lock(), self._updating(self.ledger.open_alerts()) as known:
            chosen = [alert for alert in known.alerts if alert.key in keys]
            run_stages([Change(alert, Cause.RESOLVED_BY_HAND, why) for alert in chosen], known)

    def mutes(self) -> list[Mute]:
        """Those that are in force."""
        return self.ledger.mutes(clock.today(self.settings.timezone))

    @contextmanager
    def _updating(self, alerts: Sequence[Alert]) -> Iterator[KnownAlerts]:
        """Hand out the alerts with their deliveries, and save what is new or changed afterwards."""
        deliveries = self.ledger.deliveries({alert.month for alert in alerts})
        prefix = self.settings.deployment + self.key_suffix
        known = KnownAlerts(prefix, self.settings.channels, self.mutes())
        known.add(alerts, deliveries)
        yield known
        stored_alerts, stored_deliveries = {alert.key: alert for alert in alerts}, set(deliveries)
        self.ledger.save(
            [alert for alert in known.alerts if alert != stored_alerts.get(alert.key)],
            [delivery for delivery in known.deliveries if delivery not in stored_deliveries],
        )

    def _evidence(self, month: str, alerts: Sequence[Alert]) -> MonthEvidence:
        return MonthEvidence.of(stored_review(self.ledger.store, month, self.settings, alerts))

    def _may_send(self, month: str, notify: bool | None) -> Notify:
        if month_notifies(self.settings, month, notify):
            return Notify.ALL
        return Notify.URGENT if notify is None else Notify.NONE
