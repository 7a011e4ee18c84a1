"""One deployment: its settings, the systems that it reads, and the stores that it writes."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.alerts.alerting import Alerting
from pipelines.alerts.sending import outage_ledgers
from pipelines.inputs.prometheus.reader import Prometheus
from pipelines.inputs.reader import ExpiredError, Reader
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import Snapshot
from pipelines.inputs.warehouse.reader import Warehouse
from pipelines.pages.site import Site
from pipelines.review.month import MonthReview
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from pipelines.store.ledger import Ledger
from pipelines.store.reviews import known_alerts, stored_review
from pipelines.store.store import ResultsStore
from scoring.schema.labels import Labels
from scoring.schema.rules import Rules
from scoring.schema.sources import Source


class Monitor:
    """Knows no orchestrator, and connects to nothing until it is asked something."""

    def __init__(self, settings: Settings, reads: Counter[str] | None = None) -> None:
        self.settings = settings
        # The `queries` and `rows` that the store has not been told of yet.
        self.reads = Counter() if reads is None else reads
        reading = settings.timezone, settings.scoring, self.reads
        self.warehouse = Warehouse(settings.warehouse, *reading)
        # If it is set up, it is read in place of the warehouse for the sources that it supplies.
        self._prometheus = Prometheus(settings.prometheus, *reading) if settings.prometheus else None
        self.snapshots = SnapshotFolder(settings)
        self.store = ResultsStore(settings)
        self.ledger = Ledger(self.store)
        self.alerting = Alerting(settings, self.ledger)
        # The month and `notify` whose alerts were recorded as it was published, until they are sent.
        self.just_recorded: tuple[str, bool | None] | None = None
        # What waits for each pull that was begun before its step, by source and run.
        self.pulls_ahead: dict[tuple[str, str], Callable[[], Snapshot]] = {}
        self.last_review: tuple[object, MonthReview] | None = None

    def with_rules(self, rules_json: str | None) -> "Monitor":
        """Return this monitor with other `[scoring]` settings, which also decide what demand is read."""
        rules = Rules.model_validate_json(rules_json) if rules_json else self.settings.scoring
        if rules == self.settings.scoring:
            return self
        return Monitor(self.settings.model_copy(update={"scoring": rules}), self.reads)

    def reader_of(self, source: Source) -> Reader:
        return next(one for one in (self._prometheus, self.warehouse) if one and source in one.supplies)

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        """Pull all of a source's rows for the month, in chunks with `source.schema`."""
        return self.reader_of(source).read_month(source, month)

    def reread_month(self, source: Source, month: str, until: datetime | None = None) -> Iterator[pa.Table]:
        """As `read_month`, but pull only the days that have changed. With `until`, only periods before it."""
        for chunk in self.reader_of(source).reread_month(source, month, self.snapshots, until):
            if until and "period" in source.columns:
                chunk = chunk.filter(pc.less(chunk["period"], pa.scalar(until, chunk["period"].type)))
            yield chunk

    @contextmanager
    def counting_reads(self, task: str, month: str) -> Iterator[None]:
        """Afterwards, add the queries made and the rows pulled to the task's totals in the store."""
        try:
            yield
        finally:
            if (reads := +self.reads) and self.store.note_reads(task, month, **reads):
                self.reads.subtract(reads)

    def labels(self, month: str) -> Labels:
        """Read the series' labels. Prometheus is asked only for those that nothing else gives."""
        settings, rows = self.settings, self.warehouse.read_labels(month)
        if self._prometheus:
            lacking = set(settings.labels_in_use) - {*gather_labels(settings, rows).names}
            if lacking and (found := self._labels_from(self._prometheus, month)) is not None:
                rows = pd.concat([rows, found.filter(["series", *lacking])])
        return gather_labels(settings, rows, settings.scoring.group_by)

    def _labels_from(self, reader: Reader, month: str) -> pd.DataFrame | None:
        """A stored month that has expired there keeps the labels that it had."""
        try:
            return reader.read_labels(month)
        except ExpiredError:
            if month not in self.store.months():
                raise
            stored = self.store.read("labels", [month])
            return stored.pivot(index="series", columns="label", values="value").reset_index()

    def review(self, month: str, for_charts: bool = False) -> MonthReview:
        """The stages of a run all show one review, so it is kept until the results or the alerts change."""
        with self.store.database.one_connection():
            alerts = known_alerts(self.ledger, month)
            basis = month, self.store.current_revisions(), alerts
            if self.last_review and self.last_review[0] == basis:
                return self.last_review[1]
            review = stored_review(self.store, month, self.settings, alerts, for_charts=for_charts)
        self.last_review = (basis, review) if for_charts else None
        return review

    def site(self) -> Site:
        """The live pages. Once the store is migrated, a login that may only read is enough for them."""
        return Site(self.settings, self.store, lambda: outage_ledgers(self.settings))
