"""The `[prometheus]` settings: demand comes from a range query, in place of the warehouse."""

from datetime import timedelta

from pydantic import Field, SecretStr, field_validator

from pipelines.common.redaction import register_url_secrets
from pipelines.common.secrets import Secret, require_web_address
from scoring.schema.rules import StrictModel, parse_duration


class PrometheusSettings(StrictModel):
    url: SecretStr
    query: str = Field(min_length=1)
    step: str = "1h"
    series: str | None = Field(default=None, min_length=1)
    headers: dict[str, Secret] = Field(default_factory=dict)

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: SecretStr) -> SecretStr:
        url = SecretStr(url.get_secret_value().strip())
        register_url_secrets(url.get_secret_value())
        require_web_address(url)
        return url

    @field_validator("step")
    @classmethod
    def _divides_a_day(cls, text: str) -> str:
        step = parse_duration(text)
        if step <= timedelta(0) or step % timedelta(minutes=1) or timedelta(days=1) % step:
            raise ValueError(
                "must be whole minutes that divide a day, such as '5m', '1h' or '1d'. For longer periods, "
                "set scoring.aggregate and scoring.period_length"
            )
        return text
