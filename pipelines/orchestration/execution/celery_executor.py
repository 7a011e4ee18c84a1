"""Dagster's Celery executor, with a watch on its tasks.

Alone it waits for ever on a step whose worker is gone, or that no worker takes, so a run from cron would
neither end nor alert. The fault tests in `test_executors.py` show what the watch buys.
"""

import ssl
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import dagster as dg
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor
from pydantic import SecretStr

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.orchestration import internals

# Long enough that a busy worker's late answer is not taken for a loss.
_LOST_AFTER_SECONDS = 30.0
_NO_WORKER_SECONDS = 60.0
# Left to itself, Celery tries to reconnect for minutes.
_TIME_LIMITS = {
    "broker_transport_options": {"max_retries": 0, "socket_timeout": 10, "socket_connect_timeout": 10},
    "result_backend_transport_options": {"retry_policy": {"max_retries": 1}},
    "redis_socket_timeout": 10,
}


def tls_settings(url: str) -> dict[str, Any]:
    """Check the broker's certificate unless the URL says otherwise. Celery would not, or would not start."""
    names = ("broker_use_ssl", "redis_backend_use_ssl") if url.startswith("rediss://") else ()
    return {name: {"ssl_cert_reqs": ssl.CERT_REQUIRED} for name in names}


class WatchedCelery(CeleryExecutor):
    """Notes when each unfinished task was last seen, in the queue or with a worker."""

    def __init__(self, broker_url: SecretStr) -> None:
        url = broker_url.get_secret_value()
        super().__init__(
            internals.RetryMode.ENABLED, url, url, config_source=_TIME_LIMITS | tls_settings(url)
        )
        self.address = url.partition("://")[2].rpartition("@")[2].partition("?")[0]
        self.seen_at: dict[str, float] = {}
        self._looked_at = self._worker_seen_at = time.monotonic()

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        return core_celery_execution_loop(plan_context, execution_plan, lambda *step: _Task(self, *step))

    def raise_if_lost(self, result: Any) -> None:
        self.seen_at.setdefault(result.id, time.monotonic())
        if time.monotonic() - self._looked_at > _LOST_AFTER_SECONDS / 5:
            self._look_for_tasks(result.app)
        if self._looked_at - self._worker_seen_at > _NO_WORKER_SECONDS:
            advice = 'Start one, or set execution.executor to "in_process".'
            raise BandwatchError(f"No Celery worker answers at {self.address}. {advice}")
        if self._looked_at - self.seen_at[result.id] > _LOST_AFTER_SECONDS:
            raise TransientError("The Celery worker that had this step is gone. Run the month again.")

    def _look_for_tasks(self, app: Any) -> None:
        with app.connection_for_write() as connection:
            queue = app.amqp.queues[app.conf.task_default_queue](connection.default_channel)
            # The queue does not say whose its tasks are, so none counts as lost until it is empty.
            waiting = queue.queue_declare().message_count
            answers = app.control.inspect(connection=connection).query_task(*self.seen_at) or {}
        self._looked_at = time.monotonic()
        if answers:
            self._worker_seen_at = self._looked_at
        for task_id in self.seen_at:
            if waiting or any(task_id in held for held in answers.values()):
                self.seen_at[task_id] = self._looked_at


class _Task:
    """One try at a step, in place of Celery's result. Whatever becomes of it, it ends with Dagster events."""

    def __init__(self, executor: WatchedCelery, app: Any, context: Any, step: Any, *options: Any) -> None:
        self._executor, self._context, self._known_state = executor, context.for_step(step), options[-1]
        self._result: Any = None
        self._events: list[str] | None = None
        try:
            with app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
            # Dagster defines its task anew for each step, and Celery warns of that.
            with warnings.catch_warnings(action="ignore"):
                self._result = internals.submit_to_celery(app, context, step, *options)
        except Exception as error:
            self._fail(error)

    def ready(self) -> bool:
        if self._events is None:
            try:
                self._poll()
            except Exception as error:
                self._fail(error)
        return self._events is not None

    def get(self) -> list[str] | None:
        return self._events

    def revoke(self) -> None:
        if self._events is None:
            self._end([])

    def _poll(self) -> None:
        if not self._result.ready():
            self._executor.raise_if_lost(self._result)
        elif self._result.successful():
            self._end(self._result.result)
        else:
            raise TransientError(
                f"A Celery worker could not run {self._context.step.key}: {self._result.result!s:.300}. "
                "Workers need enough memory, and the run's release, settings and Dagster storage."
            )

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, BandwatchError):
            cause = " ".join(str(error).split()).rstrip(".")
            is_refused = any(word in cause.lower() for word in ("password", "auth", "certificate"))
            error = (BandwatchError if is_refused else TransientError)(
                f"Cannot use the Celery broker at {self._executor.address}: {cause}. "
                "Check that Redis is up and that execution.broker_url is right."
            )
        info = internals.SerializableErrorInfo(str(error), [], dg.Failure.__name__)
        if isinstance(error, TransientError):
            event = self._executor.log_failure_or_retry_event_after_error(
                self._context, info, self._known_state
            )
        else:
            event = internals.stated_failure(self._context, info)
        self._end([dg.serialize_value(event)])

    def _end(self, events: list[str]) -> None:
        """Also keep the task from being run later, as far as the broker and its workers can be told."""
        self._events = events
        if self._result:
            self._executor.seen_at.pop(self._result.id, None)
            with suppress(Exception):
                if not self._result.ready():
                    self._result.revoke(terminate=True)
                self._result.forget()
            # Otherwise its finaliser calls the broker, and prints a traceback if that is down.
            self._result.backend = None
