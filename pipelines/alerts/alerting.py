"""Records in the ledger what happens to alerts. A change and the events that it owes are one transaction."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime

from pipelines.alerts.month_rules import (
    MonthEvidence,
    Notify,
    failed_run_changes,
    finding_changes,
    month_changes,
)
from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.alerts.transitions import Cause, Change
from pipelines.alerts.watch_rules import Ending, early_warning_changes, watch_changes
from pipelines.common import clock
from pipelines.common.alert import BY_HAND, Alert, Finding
from pipelines.common.errors import DamagedMonthError
from pipelines.common.months import last_complete_month
from pipelines.review.figures.tables import history_months
from pipelines.review.judgement import MONTHS_EXPECTED
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Mute
from pipelines.store.ledger import Ledger
from pipelines.store.reviews import is_before_any_rows, known_alerts, stored_review

# An alert that was resolved by hand stays quiet for an outlook's horizon, which may touch this many months.
_OUTLOOK_MONTHS = 7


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

    def record_month(self, month: str, notify: bool | None) -> None:
        """Bring the alerts in line with the month's stored results."""
        store, sends = self.ledger.store, self._may_send(month, notify)
        recent = history_months(month, MONTHS_EXPECTED + 1)
        with store.publishing(), self._updating(recent, outlook=False) as known:
            evidence = self._evidence(month, known.alerts)
            if sends is not Notify.ALL and is_before_any_rows(store, month):
                # A backfill may reach back further than the data, which is no fault.
                evidence = replace(evidence, findings=[])
            run_stages(month_changes(evidence, known, sends), known)
            if sends is Notify.ALL:
                run_stages(early_warning_changes(evidence, known), known)
            # A later month's open alerts quote streaks and corrections, which this month may have changed.
            latest = store.months()[-1]
            stale = {one.subject for one in known.alerts if one.state == "open" and one.month == latest}
            if stale and month < latest:
                # A damaged month has its own alert, and must not fail this one.
                with suppress(DamagedMonthError):
                    evidence = self._evidence(latest, known_alerts(self.ledger, latest))
                    found = [finding for finding in evidence.findings if finding.subject in stale]
                    run_stages(finding_changes(found, evidence, known, Notify.NONE), known)
            self.ledger.mark_reviewed(month)

    def record_watch(self, month: str, found: list[Finding], ending: Ending, outlook: bool = False) -> None:
        """Bring the watch's alerts in line with its latest look, or else the `outlook`'s with that."""
        recent = history_months(month, _OUTLOOK_MONTHS if outlook else MONTHS_EXPECTED + 1)
        with self._updating(recent, outlook) as known:
            run_stages(watch_changes(found, ending, known), known)

    def record_run(
        self, month: str, failure: Finding | None, notify: bool | None, skip: Collection[str] = ()
    ) -> None:
        """Record that the month's run failed, or that it did not. `skip` names channels to leave out."""
        with self._updating([month]) as known:
            known.channels = [channel for channel in known.channels if channel.name not in skip]
            run_stages(failed_run_changes(month, failure, known, self._may_send(month, notify)), known)

    def release_unmuted(self) -> None:
        """Open the last complete month's muted alerts whose mute is over. Older ones are no longer news."""
        month = last_complete_month(self.settings.timezone)
        with self._updating([month]) as known:
            if due := [one for one in known.alerts if one.state == "muted" and not known.mute_of(one)]:
                # Only the month's results can show that what was held back stands for an older alert.
                evidence = MonthEvidence(month, why_not_replaced=lambda alert: f"{month} has not been scored")
                if month in self.ledger.store.months():
                    evidence = self._evidence(month, known_alerts(self.ledger, month))
                run_stages(finding_changes(due, evidence, known, Notify.ALL), known)

    def resolve(self, keys: Collection[str], author: str | None = None, reason: str | None = None) -> None:
        """Close open alerts by hand."""
        why = BY_HAND + (f" by {author}" if author else "") + (f": {reason}" if reason else ".")
        with self._updating() as known:
            chosen = (alert for alert in known.alerts if alert.key in keys)
            run_stages([Change(alert, Cause.RESOLVED_BY_HAND, why) for alert in chosen], known)

    def mutes(self) -> list[Mute]:
        """Those that are in force."""
        return self.ledger.mutes(clock.today(self.settings.timezone))

    @contextmanager
    def _updating(self, months: Collection[str] = (), outlook: bool | None = None) -> Iterator[KnownAlerts]:
        """Hand out the open alerts and all of some `months`, and save what is new or changed afterwards."""
        with self.ledger.store.database.transaction("publish"):
            alerts = self.ledger.open_alerts(months)
            # No month or look of the watch can end the outlook's alerts, and it can end no others.
            stored = {alert.key: alert for alert in alerts if outlook in (None, alert.is_from_outlook)}
            deliveries = self.ledger.deliveries({alert.month for alert in stored.values()})
            prefix = self.settings.deployment + self.key_suffix
            known = KnownAlerts(prefix, self.settings.channels, self.mutes())
            known.add(stored.values(), deliveries)
            yield known
            changed = [alert for alert in known.alerts if alert != stored.get(alert.key)]
            self.ledger.save(changed, set(known.deliveries).difference(deliveries))

    def _evidence(self, month: str, alerts: Sequence[Alert]) -> MonthEvidence:
        return MonthEvidence.of(stored_review(self.ledger.store, month, self.settings, alerts))

    def _may_send(self, month: str, notify: bool | None) -> Notify:
        if month_notifies(self.settings, month, notify):
            return Notify.ALL
        return Notify.URGENT if notify is None else Notify.NONE
