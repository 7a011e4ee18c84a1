"""One deployment's stores, and the stages of a month's run. Commands and Dagster's steps are built on it."""

import logging
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from pipelines.alerts.failures import outage_trackers
from pipelines.alerts.monthly import alert_on_month
from pipelines.alerts.tracker import Tracker, notify_as_of
from pipelines.common import clock
from pipelines.common.background import running_ahead
from pipelines.common.errors import BandwatchError
from pipelines.common.files import write_whole
from pipelines.common.months import month_bounds
from pipelines.common.redaction import redact
from pipelines.inputs.prometheus.reader import Prometheus
from pipelines.inputs.prometheus.server import Server
from pipelines.inputs.reader import ExpiredError, Reader
from pipelines.inputs.snapshots.batches import Batch, Plan, finish_month, release_memory, tally_batches
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import Snapshot, find_snapshot, write_snapshot
from pipelines.inputs.warehouse.labels import read_labels
from pipelines.inputs.warehouse.reader import Warehouse
from pipelines.pages.copies import overtaken_months
from pipelines.pages.site import Site
from pipelines.review.month import MonthReview
from pipelines.review.stored import known_alerts, stored_review
from pipelines.settings.first_month import note_month
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Alert
from pipelines.store.corrections import errors_to_learn_from, has_corrections, keep_corrections, keep_costs
from pipelines.store.keeping import Attempt, Kept, keep_or_admit, last_kept
from pipelines.store.ledger import Ledger
from pipelines.store.lost_rows import settled_events
from pipelines.store.planning import Results
from pipelines.store.store import Published, ResultsStore
from scoring.bands.optional import Warn
from scoring.bands.tally import Tally
from scoring.planning.corrected import corrected_bands, issue_months
from scoring.schema.labels import Labels
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source
from scoring.schema.tables import Tables

_log = logging.getLogger(__name__)


class _KeptReview(NamedTuple):
    review: MonthReview
    basis: object
    alerts: Sequence[Alert]

    def holds(self, basis: object, alerts: Sequence[Alert], only_shown: bool) -> bool:
        """The alerts that a month has raised since add nothing to what is shown of it."""
        known = {alert.key for alert in self.alerts}
        others = [one for one in alerts if one.key in known or one.month != self.review.month]
        return basis == self.basis and (others if only_shown else alerts) == self.alerts


def _other_readers(settings: Settings) -> list[Reader]:
    """The systems that are read in place of the warehouse."""
    if not (section := settings.prometheus):
        return []
    server = Server(section.url, section.headers)
    return [
        Prometheus(server, section.query, section.step, section.series, settings.timezone, settings.scoring)
    ]


class Monitor:
    """Knows no orchestrator, and connects to nothing until it is asked something."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.warehouse = Warehouse(settings.warehouse, settings.timezone, settings.scoring)
        self._other_readers = _other_readers(settings)
        self.snapshots = SnapshotFolder(settings)
        self.store = ResultsStore(settings.results, settings.timezone)
        self.results = Results.of_store(self.store, settings.series)
        self.ledger = Ledger(self.store)
        self.tracker = Tracker(settings, self.ledger)
        self._last_review: _KeptReview | None = None
        self._begun: dict[tuple[str, str], Callable[[], Snapshot]] = {}

    def scoring_by(self, rules: str | None) -> "Monitor":
        """With the `[scoring]` settings, as JSON, of one run. They also decide which demand is read."""
        scoring = Rules.model_validate_json(rules) if rules else self.settings.scoring
        return (
            Monitor(self.settings.model_copy(update={"scoring": scoring}))
            if scoring != self.settings.scoring
            else self
        )

    def reader_of(self, source: Source) -> Reader:
        return next(one for one in (*self._other_readers, self.warehouse) if source in one.supplies)

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        """Every source row comes in here, in chunks with `source.schema`."""
        return self.reader_of(source).read_month(source, month)

    def labels(self, month: str) -> Labels:
        """As they are now. Other readers are asked only for those in use that nothing else gives."""
        settings, rows = self.settings, read_labels(self.settings.warehouse, self.settings.timezone, month)
        for reader in self._other_readers:
            lacking = set(settings.labels_in_use) - {*gather_labels(settings, rows).names}
            if lacking and (found := self._labels_from(reader, month)) is not None:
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

    def pull(self, source: Source, month: str, run_id: str) -> Snapshot:
        try:
            if begun := self._begun.pop((source.name, run_id), None):
                return begun()
            return write_snapshot(self.snapshots, source, month, run_id, self.read_month(source, month))
        except ExpiredError:
            if month not in self.store.months():
                raise
            # Its rows are gone, and so the stored month will be kept.
            return write_snapshot(self.snapshots, source, month, run_id, [])

    @contextmanager
    def pulling_ahead(self, month: str, run_id: str) -> Iterator[None]:
        """Begin a run's pull of the bands while its orchestrator starts. `pull` then waits for that one."""
        self.warehouse.import_driver()
        chunks = self.read_month(BANDS, month)
        with running_ahead(lambda: write_snapshot(self.snapshots, BANDS, month, run_id, chunks)) as result:
            self._begun[BANDS.name, run_id] = result
            yield

    def plan(self, month: str, run_id: str, is_repair: bool = False) -> Plan:
        """Pulls each source that the run has not pulled yet. A repair leaves an earlier month its labels."""
        labels = self.labels(month)
        if is_repair and month < max(self.store.months(), default=""):
            labels = labels.keeping(self.store.read("labels", [month]))
        found = {
            name: find_snapshot(self.snapshots, source, month, run_id) or self.pull(source, month, run_id)
            for name, source in SOURCES.items()
        }
        return Plan(month, found, self.settings.timezone, self.settings.scoring, labels)

    def tally(self, plan: Plan, batches: Sequence[Batch], warn: Warn = _log.warning) -> Tally:
        return tally_batches(self.snapshots, plan, batches, warn)

    def publish(
        self,
        plan: Plan,
        tallies: Iterable[Tally],
        warn: Warn = _log.warning,
        notify: bool | None = None,
        *,
        has_options: bool = False,
        replaces: bool = False,
    ) -> Published | Kept:
        """Store the month with its alerts and the deliveries that they owe, all or nothing. Sends nothing."""
        tables = self._finish(plan, tallies, warn)
        attempt = Attempt(
            plan.month, plan.fingerprint, plan.rules, plan.timezone, plan.read_at, has_options, replaces
        )
        # A worker may have no folder of its own to write to.
        with suppress(BandwatchError):
            note_month(self.settings, plan.month)
        with self.tracker.publishing():
            with self.store.database.transaction() as connection:
                kept = keep_or_admit(connection, attempt, tables, partial(self._score_by, plan))
            outcome = kept or self.store.publish(plan.month, tables, plan.fingerprint, plan.rules)
            del tables
            release_memory()
            self._last_review = None
            if not kept:
                try:
                    self.keep_plans(plan.month)
                except Exception as error:
                    # Whatever went wrong, the verdicts and their alerts can do without them.
                    warn(redact(f"The corrections and costs of {plan.month} were not stored: {error!r}"))
                self.tracker.follow_scores(plan.month, notify)
            try:
                self.snapshots.prune()
            except BandwatchError as error:
                warn(str(error))
        return outcome

    def _finish(self, plan: Plan, tallies: Iterable[Tally], warn: Warn) -> Tables:
        stated, outcomes = (
            plan.snapshots[one.name].read(self.snapshots) for one in (PROBABILITIES, OUTCOMES)
        )
        return finish_month(self.snapshots, plan, tallies, warn) | {
            "events": settled_events(stated, outcomes)
        }

    def _score_by(self, plan: Plan, rules: Rules) -> tuple[str, Tables]:
        """The fingerprint and the tables of the plan's rows under other rules, without their groups."""
        bounds, snapshots = month_bounds(plan.month, plan.timezone), dict(plan.snapshots)
        if self._other_readers or rules.demand_bounds(*bounds) != plan.rules.demand_bounds(*bounds):
            other = self.scoring_by(rules.model_dump_json())
            snapshots[DEMAND.name] = other.pull(DEMAND, plan.month, str(uuid.uuid4()))
        plan = replace(plan, snapshots=snapshots, rules=rules.model_copy(update={"group_by": ()}))
        return plan.fingerprint, self._finish(plan, self._tallies(plan), _log.warning)

    def _tallies(self, plan: Plan) -> list[Tally]:
        return [self.tally(plan, plan.batches(self.settings.execution.batch_rows))]

    def score_and_publish(
        self, month: str, notify: bool | None = None, replaces: bool = False
    ) -> Published | Kept:
        plan = self.plan(month, str(uuid.uuid4()))
        return self.publish(plan, self._tallies(plan), notify=notify, replaces=replaces)

    def kept(self, month: str) -> Kept | None:
        """If the month's last run left it as it was, because rows that it scored are gone."""
        if not self.store.exists():
            return None
        with self.store.database.reading() as connection:
            return last_kept(connection, month)

    def keep_plans(self, month: str, unless_kept: bool = False) -> None:
        """Store a scored month's costs, and then its corrections."""
        with self.store.database.one_connection():
            if not (unless_kept and has_corrections(self.store, month)):
                keep_costs(self.store, month, self.settings.series)
            keep_corrections(self.store, month)

    def correct(self, bands: pa.Table, of_files: Mapping[Scope, pd.DataFrame]) -> pd.DataFrame:
        """The bands corrected by the stored months' errors, and by those `of_files`. Stores nothing."""
        timezone = self.settings.timezone
        errors = errors_to_learn_from(self.store, *issue_months(bands, timezone), of_files)
        return corrected_bands(bands, errors, timezone)

    def review(
        self, month: str, scope: Scope = MAIN, agent: str | None = None, for_charts: bool = False
    ) -> MonthReview:
        """A run's steps ask for the same one in turn, so the last that has charts is kept while it holds."""
        with self.store.database.one_connection():
            alerts = known_alerts(self.ledger, month)
            basis = (month, scope, agent, self.store.current_revisions())
            if self._last_review and self._last_review.holds(basis, alerts, for_charts):
                return self._last_review.review
            # Or two would be in memory at once.
            self._last_review = None
            review = stored_review(self.store, month, self.settings, alerts, scope, agent, for_charts)
        self._last_review = _KeptReview(review, basis, alerts) if for_charts else None
        return review

    def site(self) -> Site:
        """The live pages. They change nothing in the store, so a login that may only read is enough."""
        store = ResultsStore(self.settings.results, self.settings.timezone, as_found=True)
        return Site(self.settings, store, lambda: [one.ledger for one in outage_trackers(self.settings)])

    def report_path(self, month: str) -> Path:
        return self.settings.state_folder / "reports" / f"{month}.html"

    def report(self, month: str) -> Path:
        path = self.report_path(month)
        write_whole(path, self.site().report(self.review(month, for_charts=True)).encode())
        return path

    def refresh_reports(self) -> None:
        """Write again the report files that an earlier month's results have made stale."""
        for month, since in overtaken_months(self.store).items():
            if (path := self.report_path(month)).exists() and path.stat().st_mtime < since:
                self.report(month)

    def alert(self, month: str, notify: bool | None = None, warn: Warn = _log.warning) -> int:
        """Returns how many events were sent. Without `notify`, only the last complete month notifies."""
        return alert_on_month(self.tracker, month, notify, warn, self.review)

    def run(self, month: str, notify: bool | None = None) -> Published | Kept:
        """Every stage in turn, in this process."""
        notify = notify_as_of(self.settings, month, notify, clock.now())
        published = self.score_and_publish(month, notify)
        # The report's review can serve the alerts too. If it fails, they get one of their own.
        with suppress(Exception):
            self.review(month, for_charts=True)
        try:
            self.alert(month, notify)
        finally:
            self.report(month)
            self.refresh_reports()
        return published
