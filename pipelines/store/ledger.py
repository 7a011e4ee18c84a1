"""The ledger: the tables of alerts, deliveries and mutes. `pipelines.alerts` decides what goes in them."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields
from datetime import UTC, date, datetime
from typing import Any, TypeVar

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.store.alert_listing import list_alerts
from pipelines.store.alert_records import Delivery, Mute
from pipelines.store.store import ResultsStore

Record = TypeVar("Record", Alert, Delivery, Mute)


class _Instant(sa.TypeDecorator[datetime]):
    """SQLite drops the zone and PostgreSQL answers in its own."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _table(name: str, record: type, **types: Any) -> sa.TableClause:
    return sa.table(name, *(sa.column(field.name, types.get(field.name)) for field in fields(record)))


_JSON = dict.fromkeys(["details", "figures", "first_figures", "labels", "series", "history"], sa.JSON)
_ALERTS = _table("alerts", Alert, **_JSON, raised_at=_Instant, closed_at=_Instant)
_DELIVERIES = _table("alert_deliveries", Delivery, not_before=_Instant, sent_at=_Instant)
_MUTES = _table("mutes", Mute, until=sa.Date)
_MUTE_KEY = ("agent", "team", "series")
_REVIEWS = sa.table("alert_reviews", sa.column("month"), sa.column("revision"), sa.column("at", _Instant))
_BOTH = _DELIVERIES.join(_ALERTS, _DELIVERIES.c.key == _ALERTS.c.key)
_IS_OPEN = _ALERTS.c.state == "open"


def _spans_any(months: Collection[str]) -> sa.ColumnElement[bool]:
    spans = (sa.literal(month).between(_ALERTS.c.first_month, _ALERTS.c.month) for month in months)
    return sa.or_(sa.false(), *spans)


def _record(kind: type[Record], row: sa.Row) -> Record:
    """What an earlier release did not store takes its default."""
    known, values = kind.__dataclass_fields__, zip(row._fields, row, strict=True)
    return kind(**{name: value for name, value in values if value is not None and name in known})


def _upsert(
    connection: sa.Connection, table: sa.TableClause, key: list[str], rows: list[dict[str, Any]]
) -> None:
    if rows:
        insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table)
        values = {column.name: column for column in insert.excluded if column.name not in key}
        connection.execute(insert.on_conflict_do_update(index_elements=key, set_=values), rows)


class Ledger:
    """Reading creates nothing. Writing needs a store that has been migrated."""

    def __init__(self, store: ResultsStore) -> None:
        self.store = store

    def lock(self) -> AbstractContextManager[None]:
        """Held while deciding what changes."""
        return self.store.database.lock("alerts")

    def channel_lock(self, channel: str) -> AbstractContextManager[None]:
        """Held while sending to a channel, so that two processes do not both send what it is owed."""
        return self.store.database.lock(f"channel/{channel}")

    def _alerts(self, *conditions: sa.ColumnElement[bool], without: Collection[str] = ()) -> list[Alert]:
        query = (
            sa.select(*(column for column in _ALERTS.c if column.name not in without))
            .where(*conditions)
            .order_by(_ALERTS.c.raised_at, _ALERTS.c.key)
        )
        return [_record(Alert, row) for row in self.store.fetch(query)]

    def alerts(self, months: Sequence[str] | None = None, agent: str | None = None) -> pd.DataFrame:
        """Alerts for people, each with its `delivery` in words. Within a month, the most urgent first."""
        conditions = [] if months is None else [_spans_any(months)]
        alerts = self._alerts(*conditions, *([] if agent is None else [_ALERTS.c.agent == agent]))
        return list_alerts(alerts, self.deliveries({alert.month for alert in alerts}), self.mutes())

    def open_alerts(self, and_months: Collection[str] = (), agent: str | None = None) -> list[Alert]:
        """Every open alert, and all alerts of `and_months` whatever their state."""
        whose = sa.true() if agent is None else _ALERTS.c.agent == agent
        return self._alerts(_IS_OPEN | _spans_any(and_months), whose)

    def headlines(self, *conditions: sa.ColumnElement[bool]) -> list[Alert]:
        """Alerts without their longer fields, which are slow to read."""
        return self._alerts(*conditions, without=("details", "figures", "first_figures", "series", "history"))

    def open_headlines(self) -> list[Alert]:
        return self.headlines(_IS_OPEN)

    def find(self, key: str) -> tuple[Alert, list[Delivery]] | None:
        """An alert with its deliveries."""
        rows = self.store.fetch(sa.select(_DELIVERIES).filter_by(key=key))
        deliveries = [_record(Delivery, row) for row in rows]
        return next(((alert, deliveries) for alert in self._alerts(_ALERTS.c.key == key)), None)

    def open_on(self, channel: str) -> list[Alert]:
        """The open alerts that the channel has been sent, and that are not over for it."""
        own = sa.select(_DELIVERIES.c.key).filter_by(channel=channel)
        sent, over = own.filter_by(action="trigger", status="sent"), own.filter_by(action="resolve")
        return self._alerts(_IS_OPEN, _ALERTS.c.key.in_(sent), _ALERTS.c.key.not_in(over))

    def deliveries(self, months: Collection[str]) -> list[Delivery]:
        query = sa.select(_DELIVERIES).select_from(_BOTH).where(_ALERTS.c.month.in_(months))
        return [_record(Delivery, row) for row in self.store.fetch(query)]

    def unsent(self, channel: str) -> list[tuple[Delivery, Alert]]:
        """What the channel is owed, oldest first. A refused trigger lapses when its alert closes."""
        status = _DELIVERIES.c.status
        owed = (status == "pending") | (
            (status == "refused") & (_IS_OPEN | (_DELIVERIES.c.action == "resolve"))
        )
        query = (
            sa.select(_DELIVERIES, _ALERTS)
            .select_from(_BOTH)
            .where(_DELIVERIES.c.channel == channel, owed)
            .order_by(_ALERTS.c.raised_at, _ALERTS.c.key)
        )
        return [(_record(Delivery, row), _record(Alert, row)) for row in self.store.fetch(query)]

    def save(self, alerts: Sequence[Alert] = (), deliveries: Sequence[Delivery] = ()) -> None:
        """Add or replace them all, or none."""
        with self.store.database.transaction() as connection:
            _upsert(connection, _ALERTS, ["key"], list(map(vars, alerts)))
            _upsert(connection, _DELIVERIES, ["key", "channel", "action"], list(map(vars, deliveries)))

    def mutes(self, today: date = date.min) -> list[Mute]:
        """Those in force on a day, or else all."""
        query = sa.select(_MUTES).where(_MUTES.c.until > today).order_by(*_MUTES.c[_MUTE_KEY])
        return [_record(Mute, row) for row in self.store.fetch(query)]

    def mute(self, mute: Mute) -> None:
        """Add it, in place of any for the same agent, team and series."""
        with self.store.database.transaction() as connection:
            _upsert(connection, _MUTES, list(_MUTE_KEY), [vars(mute)])

    def unmute(self, mute: Mute) -> None:
        with self.store.database.transaction() as connection:
            connection.execute(sa.delete(_MUTES).filter_by(**{key: getattr(mute, key) for key in _MUTE_KEY}))

    def mark_reviewed(self, month: str) -> None:
        """Note that the alerts are in line with the month's current revision."""
        row = {"month": month, "revision": self.store.current_revisions()[month], "at": clock.now()}
        with self.store.database.transaction() as connection:
            _upsert(connection, _REVIEWS, ["month"], [row])

    def review_times(self) -> dict[str, datetime]:
        """When each month's alerts were last decided. Where that was not noted: when it was scored."""
        scored = self.store.revisions().groupby("month")["scored_at"].max()
        rows = self.store.fetch(sa.select(_REVIEWS))
        return {row.month: row._mapping.get("at") or scored[row.month] for row in rows if row.month in scored}

    def unfinished_months(self) -> set[str]:
        """Months whose run failed, or was cut off after publishing."""
        reviewed = {(row.month, row.revision) for row in self.store.fetch(sa.select(_REVIEWS))}
        failed = {alert.month for alert in self._alerts(_IS_OPEN, _ALERTS.c.kind == "run_failed")}
        return {month for month, _ in self.store.current_revisions().items() - reviewed} | failed
