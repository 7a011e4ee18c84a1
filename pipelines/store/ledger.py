"""The ledger: the tables of alerts, deliveries and mutes. `pipelines.alerts` decides what goes in them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import UTC, date, datetime
from typing import Any, TypeVar

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.store.alert_records import Delivery, Mute, describe_delivery, tell_history
from pipelines.store.revisions import REVISIONS
from pipelines.store.store import ResultsStore
from scoring.schema.columns import TEXT, TIME

Record = TypeVar("Record", Alert, Delivery, Mute)


class _Instant(sa.TypeDecorator[datetime]):
    """SQLite drops the zone and PostgreSQL answers in its own."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _table(name: str, record: type, **types: Any) -> sa.TableClause:
    return sa.table(name, *(sa.column(field.name, types.get(field.name)) for field in fields(record)))


_LONG_FIELDS = ["details", "figures", "first_figures", "series", "history"]
_JSON = dict.fromkeys([*_LONG_FIELDS, "labels"], sa.JSON)
_ALERTS = _table("alerts", Alert, **_JSON, raised_at=_Instant, closed_at=_Instant)
_DELIVERIES = _table("alert_deliveries", Delivery, not_before=_Instant, sent_at=_Instant)
_MUTES = _table("mutes", Mute, until=sa.Date)
_REVIEWS = sa.table("alert_reviews", sa.column("month"), sa.column("revision"), sa.column("at", _Instant))
_IS_OPEN, _OF_ALERT = _ALERTS.c.state == "open", _DELIVERIES.c.key == _ALERTS.c.key
_OLDEST_FIRST = _ALERTS.c.raised_at, _ALERTS.c.key
_LISTED = [
    *("month", "agent", "kind", "severity", "state", "summary", "details", "delivery", "key", "raised_at"),
    *("closed_at", "closed_because", "part", "lead", "group", "owner", "first_month", "history"),
]


def _spans_any(months: Collection[str]) -> sa.ColumnElement[bool]:
    spans = (sa.literal(month).between(_ALERTS.c.first_month, _ALERTS.c.month) for month in months)
    return sa.or_(sa.false(), *spans)


def _record(kind: type[Record], row: sa.Row) -> Record:
    """What an earlier release did not store takes its default."""
    known, values = kind.__dataclass_fields__, zip(row._fields, row, strict=True)
    return kind(**{name: value for name, value in values if value is not None and name in known})


class Ledger:
    """Reading creates nothing. Writing needs a store that has been migrated."""

    def __init__(self, store: ResultsStore) -> None:
        self.store = store

    def _alerts(self, *conditions: Any, without: Collection[str] = ()) -> list[Alert]:
        query = sa.select(*(column for column in _ALERTS.c if column.name not in without)).where(*conditions)
        return [_record(Alert, row) for row in self.store.fetch(query.order_by(*_OLDEST_FIRST))]

    def _upsert(self, table: sa.TableClause, key: str, rows: list[dict[str, Any]]) -> None:
        insert = (sqlite if self.store.database.file else postgresql).insert(table)
        upsert = insert.on_conflict_do_update(index_elements=key.split(), set_=insert.excluded)
        self.store.database.write(upsert, rows)

    def alerts(self, months: Sequence[str] | None = None, agent: str | None = None) -> pd.DataFrame:
        """Alerts for people, each with its `delivery` in words. Within a month, the most urgent first."""
        alerts = self._alerts(months is None or _spans_any(months), agent is None or _ALERTS.c.agent == agent)
        rows, by_key, mutes = [], defaultdict(list), self.mutes()
        for delivery in self.deliveries({alert.month for alert in alerts}):
            by_key[delivery.key].append(delivery)
        for alert in sorted(alerts, key=lambda one: (one.month, one.closed_at is not None, one.urgency)):
            details = [*alert.details, None if alert.closed_at else alert.still_open_because]
            history = tell_history(alert, by_key[alert.key])
            in_words = {
                "details": " ".join(filter(None, details)),
                "delivery": describe_delivery(alert, by_key[alert.key], mutes),
                "history": "\n".join(f"{at:%Y-%m-%d %H:%M} UTC {what}" for at, what in history),
            }
            rows.append(vars(alert) | in_words)
        kinds = {name: TIME if name.endswith("_at") else TEXT for name in _LISTED}
        table = pd.DataFrame({name: pd.array([row[name] for row in rows], kinds[name]) for name in _LISTED})
        return table.assign(**{name: table[name].dt.floor("s") for name in ("raised_at", "closed_at")})

    def open_alerts(self, and_months: Collection[str] = (), agent: str | None = None) -> list[Alert]:
        """Every open alert, and all alerts of `and_months` whatever their state."""
        return self._alerts(_IS_OPEN | _spans_any(and_months), agent is None or _ALERTS.c.agent == agent)

    def headlines(self) -> list[Alert]:
        """Alerts without their longer fields, which are slow to read."""
        return self._alerts(without=_LONG_FIELDS)

    def open_headlines(self) -> list[Alert]:
        return self._alerts(_IS_OPEN, without=_LONG_FIELDS)

    def find(self, key: str) -> tuple[Alert, list[Delivery]] | None:
        """An alert with its deliveries."""
        sent = [_record(Delivery, row) for row in self.store.fetch(sa.select(_DELIVERIES).filter_by(key=key))]
        return next(((alert, sent) for alert in self._alerts(_ALERTS.c.key == key)), None)

    def open_on(self, channel: str) -> list[Alert]:
        """The open alerts that the channel has been sent, and that are not over for it."""
        own = sa.select(_DELIVERIES.c.key).filter_by(channel=channel)
        sent, over = own.filter_by(action="trigger", status="sent"), own.filter_by(action="resolve")
        return self._alerts(_IS_OPEN, _ALERTS.c.key.in_(sent), _ALERTS.c.key.not_in(over))

    def deliveries(self, months: Collection[str]) -> list[Delivery]:
        query = sa.select(_DELIVERIES).where(_OF_ALERT, _ALERTS.c.month.in_(months))
        return [_record(Delivery, row) for row in self.store.fetch(query)]

    def unsent(self, channel: str) -> list[tuple[Delivery, Alert]]:
        """What the channel is owed, oldest first. A refused trigger lapses when its alert closes."""
        own = _DELIVERIES.c
        is_owed = (own.status != "sent") & ((own.status == "pending") | (own.action == "resolve") | _IS_OPEN)
        query = sa.select(_DELIVERIES, _ALERTS).where(_OF_ALERT, own.channel == channel, is_owed)
        rows = self.store.fetch(query.order_by(*_OLDEST_FIRST))
        return [(_record(Delivery, row), _record(Alert, row)) for row in rows]

    def save(self, alerts: Sequence[Alert] = (), deliveries: Collection[Delivery] = ()) -> None:
        """Add or replace them all, or none."""
        with self.store.database.transaction():
            self._upsert(_ALERTS, "key", list(map(vars, alerts)))
            self._upsert(_DELIVERIES, "key channel action", list(map(vars, deliveries)))

    def mutes(self, today: date = date.min) -> list[Mute]:
        """Those in force on a day, or else all."""
        query = sa.select(_MUTES).where(_MUTES.c.until > today).order_by("agent", "team", "series")
        return [_record(Mute, row) for row in self.store.fetch(query)]

    def mute(self, mute: Mute) -> None:
        """Add it, in place of any for the same agent, team and series."""
        self._upsert(_MUTES, "agent team series", [vars(mute)])

    def unmute(self, mute: Mute) -> None:
        delete = "DELETE FROM mutes WHERE agent = :agent AND team = :team AND series = :series"
        self.store.database.write(delete, vars(mute))

    def mark_reviewed(self, month: str) -> None:
        """Note that the alerts are in line with the month's current revision."""
        row = {"month": month, "revision": self.store.current_revisions()[month], "at": clock.now()}
        self._upsert(_REVIEWS, "month", [row])

    def review_times(self) -> dict[str, datetime]:
        """When each month's alerts were last decided. Where that was not noted: when it was scored."""
        scored = sa.select(sa.func.max(REVISIONS.c.scored_at)).where(REVISIONS.c.month == _REVIEWS.c.month)
        at = sa.func.coalesce(_REVIEWS.c.at, scored.scalar_subquery(), type_=_Instant)
        return {month: time for month, time in self.store.fetch(sa.select(_REVIEWS.c.month, at)) if time}

    def unfinished_months(self) -> set[str]:
        """Months whose run failed, or was cut off after publishing."""
        reviewed = {(row.month, row.revision) for row in self.store.fetch(sa.select(_REVIEWS))}
        failed = {alert.month for alert in self._alerts(_IS_OPEN, _ALERTS.c.kind == "run_failed")}
        return {month for month, _ in self.store.current_revisions().items() - reviewed} | failed
