"""Sends what the ledger owes, at least once. Each channel works alone, so a dead one holds up no other.

An event is in the ledger before it is sent and marked after, so a kill in between repeats it.
"""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from pipelines.alerts.channels import open_channel
from pipelines.alerts.channels.base import Channel, Event, SendError
from pipelines.alerts.events import digest, event_for
from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Delivery
from pipelines.store.ledger import Ledger

ATTEMPTS = 3
FIRST_WAIT_SECONDS = 1.0
# A longer Retry-After is kept in the ledger instead of slept through.
_LONGEST_SLEEP_SECONDS = 60.0
# Messages sent before a channel's own pace applies.
_BURST = 20
# After this many failures in one pass, it is the channel that is at fault and not an event.
_MOST_FAILURES = 3

Owed = tuple[Delivery, Alert]
Message = tuple[Event, list[Delivery]]


@dataclass
class Outcome:
    """How many events one channel took, and why it did not take others."""

    channel: str
    sent: int = 0
    errors: list[str] = field(default_factory=list)

    def attempt(self, send: Callable[[], object], deadline: float = math.inf) -> SendError | None:
        """Send with retries. The last error is noted and returned. `deadline` is on the monotonic clock."""
        for number in range(ATTEMPTS):
            try:
                send()
                break
            except SendError as error:
                wait = error.wait or FIRST_WAIT_SECONDS * 2**number
                is_late = wait > min(_LONGEST_SLEEP_SECONDS, deadline - time.monotonic())
                if error.permanent or is_late or number + 1 == ATTEMPTS:
                    self.errors.append(str(error))
                    return error
                time.sleep(wait)
        return None


def _on_each_channel(settings: Settings, work: Callable[[Channel, Outcome], None]) -> list[Outcome]:
    outcomes = [Outcome(channel.name) for channel in settings.channels]
    with ThreadPoolExecutor(max(1, len(outcomes))) as threads:
        list(threads.map(work, map(open_channel, settings.channels), outcomes))
    return outcomes


def send_unrecorded(settings: Settings, events: Sequence[Event]) -> list[Outcome]:
    """Send every channel the events at once. Nothing is kept, so what fails is not tried again later."""

    def send(channel: Channel, outcome: Outcome) -> None:
        for event in events:
            if outcome.attempt(partial(channel.send, event)):
                break

    return _on_each_channel(settings, send)


def describe_failures(outcomes: Sequence[Outcome]) -> str | None:
    """One message for all that was not delivered, or None."""
    failures = "; ".join(f"{outcome.channel}: {outcome.errors[0]}" for outcome in outcomes if outcome.errors)
    advice = "They are kept: mend the channel or its settings, then run `bandwatch alerts send`."
    return f"Alerts were not delivered to {failures}. {advice}" if failures else None


@dataclass(frozen=True)
class Sender:
    """One pass over the events that the channels are owed.

    It sends `only` some, and starts no message after so many `seconds`. It may `retry_refused` ones although
    their address has not changed, and `renew` the open alerts on channels that forget them.
    """

    settings: Settings
    ledger: Ledger
    only: Callable[[Delivery, Alert], bool] = lambda delivery, alert: True
    retry_refused: bool = False
    renew: bool = False
    seconds: float = math.inf

    def deliver(self) -> list[Outcome]:
        return _on_each_channel(self.settings, self._deliver_to)

    def _deliver_to(self, channel: Channel, outcome: Outcome) -> None:
        deadline = time.monotonic() + self.seconds
        # So that two processes do not both send what the channel is owed.
        with self.ledger.store.database.lock(f"channel/{channel.name}"):
            if self._send_owed(channel, outcome, deadline) and self.renew:
                outcome.attempt(partial(channel.renew, self._open_events(channel)), deadline)

    def _send_owed(self, channel: Channel, outcome: Outcome, deadline: float) -> bool:
        """Select, group, pace, retry, record. Returns whether the channel is worth more requests now."""
        owed = sorted(self.ledger.unsent(channel.name), key=lambda pair: pair[1].urgency)
        # What was refused is tried again only once the channel's address has changed.
        skipped = () if self.retry_refused else ("refused", channel.checksum)
        due = [pair for pair in owed if (pair[0].status, pair[0].address_checksum) != skipped]
        due = [pair for pair in due if self.only(*pair)]
        until = max((one.not_before for one, _ in owed if one.not_before), default=None)
        if until and until > clock.now():
            if due:
                outcome.errors.append(f"it asked for a pause until {until:%Y-%m-%d %H:%M:%S} UTC")
            return False
        for number, (event, deliveries) in enumerate(self._group(channel, due)):
            if time.monotonic() > deadline:
                return False
            time.sleep(channel.seconds_apart if number >= _BURST else 0)
            error = outcome.attempt(partial(channel.send, event), deadline)
            self.ledger.save(deliveries=[_after_attempt(delivery, channel, error) for delivery in deliveries])
            outcome.sent += 0 if error else len(deliveries)
            # The channel seems down, unless this event has failed before: it must not block the others.
            may_be_this_event = deliveries[0].error and len(outcome.errors) < _MOST_FAILURES
            if error and not error.permanent and (error.wait or not may_be_this_event):
                return False
        return True

    def _open_events(self, channel: Channel, but: Collection[str] = ()) -> list[Event]:
        alerts = (alert for alert in self.ledger.open_on(channel.name) if alert.key not in but)
        return [event_for(self.settings, alert, "trigger", channel.settings) for alert in alerts]

    def _group(self, channel: Channel, due: list[Owed]) -> Iterator[Message]:
        """Triggers, and once those are sent, the resolves that wait for no trigger."""
        triggers = [pair for pair in due if pair[0].action == "trigger"]
        # In a chat, warnings that are over share the message of the new ones.
        ready = self._resolves(channel, due) if channel.is_chat else []
        joined = [pair for pair in ready if pair[1].severity == "warning"]
        yield from self._messages(channel, triggers + joined)
        yield from self._messages(channel, [one for one in self._resolves(channel, due) if one not in joined])

    def _resolves(self, channel: Channel, due: list[Owed]) -> list[Owed]:
        """Those that wait neither for their own trigger, nor for that of an alert that replaces them."""
        resolves = [pair for pair in due if pair[0].action == "resolve"]
        owed = self.ledger.unsent(channel.name) if resolves else []
        agents = {alert.agent for one, alert in owed if one.action == "trigger"}
        waiting = {one.key for one, _ in owed if (one.action, one.status) == ("trigger", "pending")}
        replaced = (alert for _, alert in resolves if alert.state in ("superseded", "open"))
        waiting |= {alert.key for alert in replaced if alert.agent in agents}
        return [pair for pair in resolves if pair[0].key not in waiting]

    def _messages(self, channel: Channel, owed: list[Owed]) -> Iterator[Message]:
        """A chat gets one message for all warnings, and for critical alerts only if they are very many."""
        new = {one.key for one, _ in owed if one.action == "trigger"}
        for severity, most_alone in [("critical", self.settings.alerts.digest_above), ("warning", 0)]:
            some = [pair for pair in owed if pair[1].severity == severity]
            events = [event_for(self.settings, alert, one.action, channel.settings) for one, alert in some]
            if not channel.is_chat or len(some) <= most_alone:
                yield from ((event, [one]) for event, (one, _) in zip(events, some, strict=True))
                continue
            # Only a month's new warnings come with a reminder of the rest.
            of_month = {one.key for _, one in some if not one.is_provisional and one.kind != "run_failed"}
            going_on = self._open_events(channel, but=new) if new & of_month and not most_alone else []
            yield digest(self.settings, events, going_on), [one for one, _ in some]


def _after_attempt(delivery: Delivery, channel: Channel, error: SendError | None) -> Delivery:
    if not error:
        return replace(delivery, status="sent", sent_at=clock.now(), error=None, not_before=None)
    if error.permanent:
        return replace(delivery, status="refused", error=str(error), address_checksum=channel.checksum)
    until = clock.now() + timedelta(seconds=error.wait) if error.wait else None
    return replace(delivery, status="pending", error=str(error), not_before=until)
