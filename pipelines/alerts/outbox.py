"""Sends what the ledger owes, at least once. Each channel works alone, so a dead one holds up no other.

An event is in the ledger before it is sent and marked after, so a kill in between repeats it.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

import tenacity

from pipelines.alerts.channels import open_channel
from pipelines.alerts.channels.base import Channel, Event, SendError
from pipelines.alerts.events import digest, event_for
from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.settings.alerts import ChannelSettings
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Delivery
from pipelines.store.ledger import Ledger

UNDELIVERED = "Alerts were not delivered"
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
        """Send with retries. An error is noted and returned."""
        try:
            with_retries(send, deadline)
        except SendError as error:
            self.errors.append(str(error))
            return error
        return None


def with_retries(send: Callable[[], object], deadline: float = math.inf) -> None:
    """Raise the last SendError if no attempt gets through. `deadline` is on the monotonic clock."""
    backoff = tenacity.wait_exponential(multiplier=FIRST_WAIT_SECONDS)

    def wait(state: tenacity.RetryCallState) -> float:
        return getattr(state.outcome and state.outcome.exception(), "wait", None) or backoff(state)

    def out_of_time(state: tenacity.RetryCallState) -> bool:
        return state.upcoming_sleep > min(_LONGEST_SLEEP_SECONDS, deadline - time.monotonic())

    tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, SendError) and not error.permanent),
        wait=wait,
        stop=lambda state: state.attempt_number >= ATTEMPTS or out_of_time(state),
        reraise=True,
    )(send)


def _on_each_channel(settings: Settings, work: Callable[[Channel], Outcome]) -> list[Outcome]:
    with ThreadPoolExecutor(max(1, len(settings.channels))) as threads:
        return list(threads.map(work, map(open_channel, settings.channels)))


def send_unrecorded(
    settings: Settings, events_for: Callable[[ChannelSettings], list[Event]]
) -> list[Outcome]:
    """Send each channel its events at once. Nothing is kept, so what fails is not tried again later."""

    def send(channel: Channel) -> Outcome:
        outcome = Outcome(channel.settings.name)
        for event in events_for(channel.settings):
            if outcome.attempt(partial(channel.send, event)):
                break
        return outcome

    return _on_each_channel(settings, send)


def describe_failures(outcomes: Sequence[Outcome]) -> str | None:
    """One message for all that was not delivered, or None."""
    failures = [f"{outcome.channel}: {outcome.errors[0]}" for outcome in outcomes if outcome.errors]
    if not failures:
        return None
    return (
        f"{UNDELIVERED} to {'; '.join(failures)}. They are kept: mend the channel or its settings, "
        "then run again, or run `bandwatch alerts send`."
    )


@dataclass(frozen=True)
class Sender:
    """One pass over the events that the channels are owed.

    Attributes:
        only: Which of the events that are owed to send.
        retry_refused: Try again what a service refused, although its address has not changed.
        renew: Send open alerts again to channels that forget them.
        seconds: Start no message after this long.
    """

    settings: Settings
    ledger: Ledger
    only: Callable[[Delivery, Alert], bool] = lambda delivery, alert: True
    retry_refused: bool = False
    renew: bool = False
    seconds: float = math.inf

    def deliver(self) -> list[Outcome]:
        return _on_each_channel(self.settings, self._deliver_to)

    def _deliver_to(self, channel: Channel) -> Outcome:
        outcome = Outcome(channel.settings.name)
        deadline = time.monotonic() + self.seconds
        with self.ledger.channel_lock(outcome.channel):
            if self._send_owed(channel, outcome, deadline) and self.renew:
                alerts = self.ledger.open_on(outcome.channel)
                events = [event_for(self.settings, alert, "trigger", channel.settings) for alert in alerts]
                outcome.attempt(partial(channel.renew, events), deadline)
        return outcome

    def _send_owed(self, channel: Channel, outcome: Outcome, deadline: float) -> bool:
        """Select, group, pace, retry, record. Returns whether the channel is worth more requests now."""
        owed = self.ledger.unsent(outcome.channel)
        due = self._select(channel, owed)
        if until := _paused_until(owed):
            if due:
                outcome.errors.append(f"it asked for a pause until {until:%Y-%m-%d %H:%M:%S} UTC")
            return False
        for number, (event, deliveries) in enumerate(self._group(channel, due)):
            if time.monotonic() > deadline:
                return False
            time.sleep(channel.seconds_apart if number >= _BURST else 0)
            error = outcome.attempt(partial(channel.send, event), deadline)
            self.ledger.save(deliveries=[_after_attempt(delivery, channel, error) for delivery in deliveries])
            if not error:
                outcome.sent += len(deliveries)
            elif _is_channel_down(error, deliveries[0], outcome):
                return False
        return True

    def _select(self, channel: Channel, owed: list[Owed]) -> list[Owed]:
        """What is due, the most urgent first."""
        due = [pair for pair in owed if self.retry_refused or _is_due(pair[0], channel)]
        return sorted((pair for pair in due if self.only(*pair)), key=lambda pair: pair[1].urgency)

    def _group(self, channel: Channel, due: list[Owed]) -> Iterator[Message]:
        """Triggers, and once those are sent, the resolves that wait for no trigger."""
        triggers = [pair for pair in due if pair[0].action == "trigger"]
        keys = {alert.key for _, alert in triggers}
        # In a chat, warnings that are over share the message of the new ones.
        joined = [
            pair for pair in self._resolves(channel, due) if channel.is_chat and pair[1].severity == "warning"
        ]
        yield from self._messages(channel, triggers + joined, keys)
        rest = [pair for pair in due if pair not in joined]
        yield from self._messages(channel, self._resolves(channel, rest), keys)

    def _resolves(self, channel: Channel, due: list[Owed]) -> list[Owed]:
        """Those that wait neither for their own trigger, nor for that of an alert that replaces them."""
        resolves = [pair for pair in due if pair[0].action == "resolve"]
        owed = self.ledger.unsent(channel.settings.name) if resolves else []
        unsent = [pair for pair in owed if pair[0].action == "trigger"]
        pending = {alert.key for trigger, alert in unsent if trigger.status == "pending"}
        agents = {alert.agent for _, alert in unsent}
        return [
            (delivery, alert)
            for delivery, alert in resolves
            if alert.key not in pending
            and not (alert.state in ("superseded", "open") and alert.agent in agents)
        ]

    def _messages(self, channel: Channel, owed: list[Owed], new: set[str]) -> Iterator[Message]:
        """A chat gets one message for all warnings, and for critical alerts only if they are very many."""
        event = partial(event_for, self.settings, channel=channel.settings)
        for severity in ("critical", "warning"):
            some = [pair for pair in owed if pair[1].severity == severity]
            events, deliveries = [event(alert, one.action) for one, alert in some], [one for one, _ in some]
            most_alone = self.settings.alerts.digest_above if severity == "critical" else 0
            if not channel.is_chat or len(some) <= most_alone:
                yield from ((each, [one]) for each, one in zip(events, deliveries, strict=True))
                continue
            # Only a month's new warnings come with a reminder of the rest.
            reminds = not most_alone and any(
                alert.key in new and not alert.is_provisional and alert.kind != "run_failed"
                for _, alert in some
            )
            held = self.ledger.open_on(channel.settings.name) if reminds else []
            yield (
                digest(self.settings, events, [event(one, "trigger") for one in held if one.key not in new]),
                deliveries,
            )


def _is_due(delivery: Delivery, channel: Channel) -> bool:
    """What was refused is tried again only once the channel's address has changed."""
    return delivery.status == "pending" or delivery.address_checksum != _checksum(channel)


def _paused_until(owed: list[Owed]) -> datetime | None:
    until = max((delivery.not_before for delivery, _ in owed if delivery.not_before), default=None)
    return until if until and until > clock.now() else None


def _is_channel_down(error: SendError, delivery: Delivery, outcome: Outcome) -> bool:
    """Whether to leave the other events for later. One event that keeps failing must not block them."""
    may_be_this_event = delivery.error and not error.wait and len(outcome.errors) < _MOST_FAILURES
    return not error.permanent and not may_be_this_event


def _checksum(channel: Channel) -> str:
    """Sixteen bits: enough to notice a changed address, and too few to give a secret away."""
    return hashlib.sha256(repr([channel.settings.kind, *channel.secrets]).encode()).hexdigest()[:4]


def _after_attempt(delivery: Delivery, channel: Channel, error: SendError | None) -> Delivery:
    if not error:
        return replace(delivery, status="sent", sent_at=clock.now(), error=None, not_before=None)
    if error.permanent:
        return replace(delivery, status="refused", error=str(error), address_checksum=_checksum(channel))
    not_before = clock.now() + timedelta(seconds=error.wait) if error.wait else None
    return replace(delivery, status="pending", error=str(error), not_before=not_before)
