"""Runs steps on Celery workers, with Dagster's own loop and task, and notices when a task is lost.

Dagster's Celery executor alone waits for ever on a step whose worker is gone, or that no worker takes, so a
run from cron would neither end nor alert. The fault tests in `test_executors.py` show what the watch buys.
"""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import dagster as dg
from pydantic import SecretStr

from pipelines.common.errors import BandwatchError, TransientError, UsageError
from pipelines.orchestration import internals

# Long enough that a busy worker's late answer, or a broker's restart, is not taken for a loss.
_LOST_AFTER_SECONDS = 30.0
_NO_WORKER_SECONDS = 60.0
_LOOKS_BEFORE_LOST = 5
_BROKER_SECONDS = 10


def celery_executor(url: SecretStr) -> dg.ExecutorDefinition:
    if not (find_spec("dagster_celery") and find_spec("redis")):
        raise UsageError('executor = "celery" needs the extra: install bandwatch[celery].')
    if not url.get_secret_value().startswith(("redis://", "rediss://")):
        raise UsageError("execution.broker_url must name Redis, as in redis://:password@host:6379/0.")

    # The URL is no Dagster config, which the UI would show.
    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def celery(_: dg.InitExecutorContext) -> dg.Executor:
        return _WatchedCelery(url)

    return celery


class _WatchedCelery(dg.Executor):
    """Dagster's Celery loop and task, with a `_Task` in place of each of Celery's results."""

    def __init__(self, url: SecretStr) -> None:
        self._url = url

    @property
    def retries(self) -> internals.RetryMode:
        return internals.RetryMode.ENABLED

    def app_args(self) -> dict[str, Any]:
        from dagster_celery.executor import CeleryExecutor

        # Left to itself, Celery tries to reconnect for minutes.
        options = {
            "broker_transport_options": {
                "max_retries": 0,
                "socket_timeout": _BROKER_SECONDS,
                "socket_connect_timeout": _BROKER_SECONDS,
            },
            "result_backend_transport_options": {"retry_policy": {"max_retries": 1}},
            "redis_socket_timeout": _BROKER_SECONDS,
        }
        url = self._url.get_secret_value()
        return CeleryExecutor(self.retries, url, url, config_source=options).app_args()

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        from dagster_celery.core_execution_loop import core_celery_execution_loop

        broker = _Broker(self._url)

        def submit(app: Any, context: Any, step: Any, queue: str, priority: int, known_state: Any) -> _Task:
            task = _Task(broker, context.for_step(step), known_state, self)
            task.send(app, context, step, queue, priority, known_state)
            return task

        return core_celery_execution_loop(plan_context, execution_plan, submit)


class _Broker:
    """Knows when each unfinished task was last seen, in the queue or with a worker."""

    def __init__(self, url: SecretStr) -> None:
        self._place = url.get_secret_value().partition("://")[2].rpartition("@")[2].partition("?")[0]
        self._seen_at: dict[str, float] = {}
        self._looked_at = self._worker_seen_at = self._reached_at = time.monotonic()

    def explain(self, error: Exception) -> BandwatchError:
        cause = " ".join(str(error).split()).rstrip(".")
        refused = any(word in cause.lower() for word in ("password", "auth"))
        return (BandwatchError if refused else TransientError)(
            f"Cannot use the Celery broker at {self._place}: {cause}. "
            "Check that Redis is up and that execution.broker_url is right."
        )

    def watch(self, result: Any) -> None:
        self._seen_at[result.id] = self._reached_at = self._worker_seen_at = time.monotonic()

    def forget(self, result: Any) -> None:
        """Also keeps the task from being run later, as far as the broker and its workers can be told."""
        self._seen_at.pop(result.id, None)
        with suppress(Exception):
            if not result.ready():
                result.revoke(terminate=True)
            result.forget()
        # Otherwise its finaliser calls the broker, and prints a traceback if that is down.
        result.backend = None

    def has_finished(self, result: Any) -> bool:
        """Raises if it never will."""
        try:
            if result.ready():
                return True
            if time.monotonic() - self._looked_at > _LOST_AFTER_SECONDS / _LOOKS_BEFORE_LOST:
                self._look(result.app)
            self._reached_at = time.monotonic()
        except Exception as error:
            if time.monotonic() - self._reached_at > _LOST_AFTER_SECONDS:
                raise self.explain(error) from None
            return False
        if self._looked_at - self._worker_seen_at > _NO_WORKER_SECONDS:
            raise BandwatchError(
                f"No Celery worker answers at {self._place}. Start one, or set execution.executor to "
                '"in_process".'
            )
        if self._looked_at - self._seen_at[result.id] > _LOST_AFTER_SECONDS:
            raise TransientError("The Celery worker that had this step is gone. Run the month again.")
        return False

    def _look(self, app: Any) -> None:
        with app.connection_for_write() as connection:
            queue = app.amqp.queues[app.conf.task_default_queue](connection.default_channel)
            # The queue does not say whose its tasks are, so none counts as lost until it is empty.
            waiting = queue.queue_declare().message_count
            answers = app.control.inspect(connection=connection).query_task(*self._seen_at) or {}
        self._looked_at = time.monotonic()
        if answers:
            self._worker_seen_at = self._looked_at
        for task_id in self._seen_at:
            if waiting or any(task_id in held for held in answers.values()):
                self._seen_at[task_id] = self._looked_at


class _Task:
    """One try at a step. Whatever becomes of it, it ends with events that Dagster can act on."""

    def __init__(self, broker: _Broker, context: Any, known_state: Any, executor: dg.Executor) -> None:
        self._broker, self._context, self._known_state = broker, context, known_state
        self._executor = executor
        self._result: Any = None
        self._events: list[str] | None = None

    def send(self, app: Any, *arguments: Any) -> None:
        try:
            with app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
            with warnings.catch_warnings():
                # Dagster defines its task anew for each step.
                warnings.filterwarnings("ignore", "Task name .* is already registered")
                self._result = internals.submit_to_celery(app, *arguments)
            self._broker.watch(self._result)
        except Exception as error:
            self._fail(self._broker.explain(error))

    def ready(self) -> bool:
        try:
            if self._events is None and self._broker.has_finished(self._result):
                self._end(self._workers_events())
        except BandwatchError as error:
            self._fail(error)
        return self._events is not None

    def get(self) -> list[str] | None:
        return self._events

    def revoke(self) -> None:
        if self._events is None:
            self._end([])

    def _workers_events(self) -> list[str]:
        from celery.exceptions import TaskRevokedError, WorkerLostError

        outcome = self._result.result
        if self._result.successful():
            return outcome
        if isinstance(outcome, WorkerLostError | TaskRevokedError):
            raise TransientError("A Celery worker was killed in this step. Check that it has enough memory.")
        cause = " ".join(str(outcome).split())[:300].rstrip(".")
        problem = f"A Celery worker could not run {self._context.step.key}: {cause}."
        # Redis, Celery and the database drivers each have their own types of these names.
        if any(word in type(outcome).__name__ for word in ("Connection", "Timeout", "Operational")):
            raise TransientError(f"{problem} Check that it can reach the broker and Dagster's storage.")
        raise BandwatchError(f"{problem} Workers need the run's release, settings and Dagster storage.")

    def _fail(self, error: BandwatchError) -> None:
        cause = internals.SerializableErrorInfo(str(error), [], dg.Failure.__name__)
        if isinstance(error, TransientError):
            event = self._executor.log_failure_or_retry_event_after_error(
                self._context, cause, self._known_state
            )
        else:
            event = internals.stated_failure(self._context, cause)
        self._end([dg.serialize_value(event)])

    def _end(self, events: list[str]) -> None:
        self._events = events
        if self._result:
            self._broker.forget(self._result)
