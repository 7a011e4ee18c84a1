"""Validated configuration. `pipelines.settings.file` reads it from the file and the environment."""

import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator

from pipelines.common.links import DEFAULT_UI_URL
from pipelines.common.months import MONTH
from pipelines.settings import fields
from pipelines.settings.alerts import AgentSettings, AlertSettings, ChannelSettings
from pipelines.settings.fields import DatabaseUrl, Duration, LocalPath, duration_that, value_that
from scoring.schema.names import checked_timezone
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules, StrictModel
from scoring.schema.sources import SOURCES

STATE_FOLDER = ".bandwatch"
_AssetKey = Annotated[str, Field(pattern=r"^[^/]+(/[^/]+)*$")]
_A_SHORT_WAIT = duration_that(lambda wait: 0 <= wait.days < 28, "must be from 0h to under 28d, such as '1d'")
_A_HORIZON = duration_that(
    lambda time: 1 <= time.days <= 182 and not time.seconds, "must be whole days from 1d to 182d"
)
_DIVIDES_A_DAY = duration_that(
    lambda step: step > timedelta(0) and not (step % timedelta(minutes=1) or timedelta(days=1) % step),
    "must be whole minutes that divide a day, such as '5m', '1h' or '1d'. For longer periods, "
    "set scoring.aggregate and scoring.period_length",
)
_A_MONTH = value_that(lambda text: not text or MONTH.fullmatch(text), "{!r} is not a month, such as 2026-03")
_A_SOURCE = value_that(SOURCES.get, f"{{!r}} is not a source; they are {', '.join(SOURCES)}")
_A_KEY_PREFIX = value_that(
    re.compile(r"(?=.{1,40}$)[A-Za-z]\w*(/\w+)*", re.ASCII).fullmatch,
    "write up to 40 letters, digits and _, as in 'capacity' or 'infra/capacity'",
)


class WarehouseSettings(StrictModel):
    url: DatabaseUrl = Field(SecretStr(f"sqlite:///{STATE_FOLDER}/warehouse.db"), validate_default=True)
    bands_query: LocalPath | None = None
    demand_query: LocalPath | None = None
    probabilities_query: LocalPath | None = None
    outcomes_query: LocalPath | None = None
    timeout: Duration = "1h"
    labels_query: LocalPath | None = None


class PrometheusSettings(StrictModel):
    """Demand comes from a range query, in place of the warehouse."""

    url: fields.WebUrl
    query: str = Field(min_length=1)
    step: Annotated[str, _DIVIDES_A_DAY] = "1h"
    series: str | None = Field(default=None, min_length=1)
    headers: dict[str, fields.Secret] = Field(default_factory=dict)


class ResultsSettings(StrictModel):
    url: DatabaseUrl = Field(SecretStr(f"sqlite:///{STATE_FOLDER}/results.db"), validate_default=True)
    # pydantic reserves the name `schema`.
    schema_name: str | None = Field(default=None, alias="schema")


class ScheduleSettings(StrictModel):
    """When a month has settled, and how far back self-repair reaches."""

    day: int = Field(default=3, ge=1, le=28)
    hour: int = Field(default=9, ge=0, le=23)
    look_back_months: int = Field(default=3, ge=0, le=120)
    recheck_every: Duration = "6h"


class WatchSettings(StrictModel):
    """The daily look at the month so far. `settle` is how long after a day its actuals may take to arrive."""

    enabled: bool = True
    hour: int = Field(default=8, ge=0, le=23)
    settle: Annotated[str, _A_SHORT_WAIT] = "1d"


class OutlookSettings(StrictModel):
    """How far ahead the outlook looks, and the chance with which demand may pass the level that it gives."""

    horizon: Annotated[str, _A_HORIZON] = "28d"
    risk_pct: float = Field(default=5, ge=0.1, le=50)


class ExecutionSettings(StrictModel):
    """Where batches are scored, and where the month's snapshots are kept meanwhile."""

    executor: Literal["in_process", "multiprocess", "celery"] = "in_process"
    broker_url: fields.Url | None = None
    batch_rows: int = Field(default=1_000_000, ge=1)
    snapshots: fields.UrlOrPath = Field(default=f"{STATE_FOLDER}/snapshots", validate_default=True)
    keep_snapshots_days: float = Field(default=7, ge=1)

    @model_validator(mode="after")
    def _celery_has_a_broker(self) -> Self:
        if self.executor == "celery" and not self.broker_url:
            raise ValueError("executor 'celery' needs broker_url, such as redis://host:6379/0")
        # Celery would take the password's start for a port, and quote it in a traceback.
        if self.broker_url and re.search(r"://[^@]*[/?#][^@]*@", self.broker_url.get_secret_value()):
            raise ValueError("in broker_url's password, write / as %2F, ? as %3F and # as %23")
        return self


class DagsterSettings(StrictModel):
    """For a shared Dagster. `upstream` has, for each source, the keys of the host's assets that fill it."""

    key_prefix: Annotated[str, _A_KEY_PREFIX] | None = None
    upstream: dict[Annotated[str, _A_SOURCE], tuple[_AssetKey, ...]] = Field(default_factory=dict)
    exam: bool = True

    @property
    def key_parts(self) -> list[str]:
        return self.key_prefix.split("/") if self.key_prefix else []


class Settings(StrictModel):
    deployment: str = Field(default="bandwatch", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")
    start_month: Annotated[str, _A_MONTH] | None = None
    timezone: Annotated[str, AfterValidator(checked_timezone)] = "UTC"
    ui_url: str = Field(default=DEFAULT_UI_URL, pattern=r"^https?://\S+$")
    report_url: str | None = Field(default=None, pattern=r"^https?://[^\s/?#@]+(/[^\s?#{}]*)?$")
    warehouse: WarehouseSettings = Field(default={}, validate_default=True)
    prometheus: PrometheusSettings | None = None
    results: ResultsSettings = Field(default={}, validate_default=True)
    agents: tuple[AgentSettings, ...] = ()
    series: tuple[SeriesSettings, ...] = ()
    scoring: Rules = Field(default=Rules(), validate_default=True)
    schedule: ScheduleSettings = ScheduleSettings()
    watch: WatchSettings = WatchSettings()
    outlook: OutlookSettings = OutlookSettings()
    execution: ExecutionSettings = Field(default={}, validate_default=True)
    dagster: DagsterSettings = DagsterSettings()
    alerts: AlertSettings = AlertSettings()
    channels: tuple[ChannelSettings, ...] = ()
    _folder: Path

    def model_post_init(self, context: Any) -> None:
        self._folder = (context or {}).get("folder") or Path.cwd()

    @property
    def state_folder(self) -> Path:
        """Where this machine keeps Bandwatch's own files."""
        return self._folder.joinpath(STATE_FOLDER, *self.dagster.key_parts)

    def with_stores_in(self, folder: Path) -> Self:
        """For a trial: the same settings, but that all that Bandwatch writes goes to `folder`."""
        results = ResultsSettings.model_validate({}, context={"folder": folder})
        execution = self.execution.model_copy(update={"snapshots": str(folder / "snapshots")})
        moved = self.model_copy(update={"results": results, "execution": execution})
        moved._folder = folder
        return moved

    @model_validator(mode="before")
    @classmethod
    def _deployment_follows_the_key_prefix(cls, values: Any) -> Any:
        """Or two monitors would close each other's alerts on a channel that they share."""
        with suppress(KeyError, TypeError, ValueError):
            if parts := DagsterSettings.model_validate(values["dagster"]).key_parts:
                return {"deployment": ".".join(parts), **values}
        return values

    @property
    def labels_in_use(self) -> tuple[str, ...]:
        """Those that results are grouped by, or alerts routed by."""
        routed = (name for channel in self.channels for name in channel.labels)
        return tuple(dict.fromkeys([*self.scoring.group_by, *routed]))

    @field_validator("scoring")
    @classmethod
    def _with_the_rules_of_agents_and_series(cls, rules: Rules, info: ValidationInfo) -> Rules:
        """So that one object has all that a month is scored by, and is stored with it."""
        if rules.agents or rules.series:
            raise ValueError("write [[agents]] and [[series]] by themselves, not under [scoring]")
        entries = {
            key: [{"name": entry.name, **entry.choices} for entry in info.data.get(key, ()) if entry.choices]
            for key in ("agents", "series")
        }
        return Rules.model_validate(dict(rules) | entries)

    @field_validator("channels")
    @classmethod
    def _names_differ(cls, channels: tuple[ChannelSettings, ...]) -> tuple[ChannelSettings, ...]:
        names = [channel.name for channel in channels]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two channels are named {repeated[0]!r}; give each a name of its own")
        return channels
