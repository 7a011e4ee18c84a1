"""Validated configuration. `pipelines.settings.file` reads it from the file and the environment."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pipelines.common.errors import UsageError
from pipelines.common.links import DEFAULT_UI_URL
from pipelines.common.months import parse_month
from pipelines.common.redaction import register_url_secrets
from pipelines.settings.alerts import AgentSettings, AlertSettings, ChannelSettings
from pipelines.settings.dagster import DagsterSettings
from pipelines.settings.prometheus import PrometheusSettings
from scoring.schema.names import checked_timezone
from scoring.schema.rules import Rules, StrictModel, parse_duration
from scoring.schema.series import SeriesSettings

STATE_FOLDER = ".bandwatch"


def _folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", Path.cwd()))


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return _folder(info) / path.expanduser()


def _database_url(secret: SecretStr, info: ValidationInfo) -> SecretStr:
    url = secret.get_secret_value()
    register_url_secrets(url)
    scheme, separator, rest = url.partition("://")
    if not separator:
        raise ValueError("not a database URL; write one like postgresql://user@host/db or sqlite:///file.db")
    in_a_file = scheme.partition("+")[0] in ("sqlite", "duckdb")
    if in_a_file and rest[1:] and not rest[1:].startswith((":memory:", "file:", "md:")):
        return SecretStr(f"{scheme}:///{_beside_the_file(Path(rest[1:]), info)}")
    return secret


def _positive_duration(text: str) -> str:
    if parse_duration(text).total_seconds() <= 0:
        raise ValueError("must be longer than nothing, such as '6h'")
    return text


Duration = Annotated[str, AfterValidator(_positive_duration)]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
DatabaseUrl = Annotated[SecretStr, AfterValidator(_database_url), Field(validate_default=True)]


class WarehouseSettings(StrictModel):
    url: DatabaseUrl = SecretStr(f"sqlite:///{STATE_FOLDER}/warehouse.db")
    bands_query: LocalPath | None = None
    demand_query: LocalPath | None = None
    probabilities_query: LocalPath | None = None
    outcomes_query: LocalPath | None = None
    timeout: Duration = "1h"
    labels_query: LocalPath | None = None


class ResultsSettings(StrictModel):
    url: DatabaseUrl = SecretStr(f"sqlite:///{STATE_FOLDER}/results.db")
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
    settle: str = "1d"

    @field_validator("settle")
    @classmethod
    def _is_a_short_wait(cls, text: str) -> str:
        if not 0 <= parse_duration(text).days < 28:
            raise ValueError("must be from 0h to under 28d, such as '1d'")
        return text


class ExecutionSettings(StrictModel):
    """Where batches are scored, and where the month's snapshots are kept meanwhile."""

    executor: Literal["in_process", "multiprocess", "celery"] = "in_process"
    broker_url: SecretStr | None = None
    batch_rows: int = Field(default=1_000_000, ge=1)
    snapshots: str = Field(default=f"{STATE_FOLDER}/snapshots", validate_default=True)
    keep_snapshots_days: float = Field(default=7, ge=1)

    @field_validator("snapshots")
    @classmethod
    def _is_a_url_or_beside_the_file(cls, place: str, info: ValidationInfo) -> str:
        register_url_secrets(place)
        return place if "://" in place else str(_beside_the_file(Path(place), info))

    @model_validator(mode="after")
    def _celery_has_a_broker(self) -> Self:
        if self.broker_url:
            register_url_secrets(url := self.broker_url.get_secret_value())
            # Celery would take the password's start for a port, and quote it in a traceback.
            if self.executor == "celery" and re.search(r"://[^@]*[/?#][^@]*@", url):
                raise ValueError("in broker_url's password, write / as %2F, ? as %3F and # as %23")
        elif self.executor == "celery":
            raise ValueError("executor 'celery' needs broker_url, such as redis://host:6379/0")
        return self


class Settings(StrictModel):
    deployment: str = Field(default="bandwatch", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")
    start_month: str | None = None
    timezone: Annotated[str, AfterValidator(checked_timezone)] = "UTC"
    ui_url: str = Field(default=DEFAULT_UI_URL, pattern=r"^https?://\S+$")
    report_url: str | None = Field(default=None, pattern=r"^https?://[^\s/?#@]+(/[^\s?#{}]*)?$")
    warehouse: WarehouseSettings = Field(default={}, validate_default=True)
    prometheus: PrometheusSettings | None = None
    results: ResultsSettings = Field(default={}, validate_default=True)
    scoring: Rules = Rules()
    schedule: ScheduleSettings = ScheduleSettings()
    watch: WatchSettings = WatchSettings()
    execution: ExecutionSettings = Field(default={}, validate_default=True)
    dagster: DagsterSettings = DagsterSettings()
    alerts: AlertSettings = AlertSettings()
    channels: tuple[ChannelSettings, ...] = ()
    agents: tuple[AgentSettings, ...] = ()
    series: tuple[SeriesSettings, ...] = ()
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def model_post_init(self, context: Any) -> None:
        self._folder = (context or {}).get("folder", self._folder)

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

    @field_validator("start_month")
    @classmethod
    def _is_a_month(cls, month: str | None) -> str | None:
        try:
            return month and parse_month(month)
        except UsageError as error:
            raise ValueError(str(error)) from None

    @field_validator("channels")
    @classmethod
    def _names_differ(cls, channels: tuple[ChannelSettings, ...]) -> tuple[ChannelSettings, ...]:
        names = [channel.name for channel in channels]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two channels are named {repeated[0]!r}; give each a name of its own")
        return channels
