"""Alerts as the pages list them: a row for each fault, and a card that tells an alert's history."""

from collections.abc import Iterable, Sequence

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.store.alert_records import Mute, describe_delivery, tell_history
from pipelines.store.ledger import Ledger

_COLUMNS = ["summary", "state", "severity", "month", "kind", "agent", "owner", "closed_because", "key"]


def read_card(ledgers: list[Ledger], mutes: list[Mute], key: str) -> tuple[Alert, str, Sequence[object]]:
    """An alert, its delivery in words, and its history."""
    alert, deliveries = next(filter(None, (ledger.find(key) for ledger in ledgers)))
    return alert, describe_delivery(alert, deliveries, mutes), tell_history(alert, deliveries)


def group_by_fault(alerts: Iterable[Alert]) -> list[list[Alert]]:
    """Each alert with its groups' parts after it. Parts may outlast their alert.

    The open faults come first, by urgency, and then the others from the latest change backwards.
    """
    faults: list[list[Alert]] = []
    latest: dict[tuple[object, ...], list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: (alert.is_group_part, alert.month)):
        fault = alert.kind, alert.agent, alert.state == "open" or (alert.state, alert.month)
        if not alert.is_group_part or fault not in latest:
            faults.append([])
            latest[fault] = faults[-1]
        latest[fault].append(alert)

    def place(fault: list[Alert]) -> tuple[object, ...]:
        first = fault[0]
        age = 0 if first.state == "open" else 1 / (first.closed_at or first.raised_at).timestamp()
        return age, min(alert.urgency for alert in fault), first.agent or ""

    return sorted(faults, key=place)


def open_faults(ledgers: Sequence[Ledger]) -> list[list[Alert]]:
    return group_by_fault(alert for ledger in ledgers for alert in ledger.open_headlines())


def faults_table(alerts: Iterable[Alert]) -> pd.DataFrame:
    """`parts` has the keys of the groups' parts, between spaces."""
    rows = [
        [*(getattr(first, name) for name in _COLUMNS), " ".join(part.key for part in parts)]
        for first, *parts in group_by_fault(alerts)
    ]
    return pd.DataFrame(rows, columns=[*_COLUMNS, "parts"], dtype="str")
