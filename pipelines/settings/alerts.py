"""The settings of alerting: `[alerts]`, `[[channels]]` and `[[agents]]`."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from pipelines.common.alert import Finding, Kind, Severity
from pipelines.settings.fields import Secret, duration_that, require_web_address
from scoring.schema.names import matches
from scoring.schema.rules import AgentRules, StrictModel

CHANNEL_KINDS = ("alertmanager", "apprise", "pagerduty", "slack", "webhook")
_SHORT = duration_that(lambda time: 0 < time.total_seconds() <= 30, "must be over 0s and at most 30s")


class ChannelSettings(StrictModel):
    """Where alerts go. `agents`, `series`, `labels`, `kinds` and `min_severity` narrow what it gets."""

    name: str = Field(pattern=r"^\S[^\x00-\x1f]{0,59}$")
    kind: str
    url: Secret | None = None
    routing_key: Secret | None = None
    headers: dict[str, Secret] = Field(default_factory=dict)
    timeout: Annotated[str, _SHORT] = "10s"
    agents: tuple[str, ...] = ("*",)
    series: tuple[str, ...] = ("*",)
    labels: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=dict)
    kinds: tuple[Kind, ...] = get_args(Kind)
    min_severity: Severity = "warning"

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.kind not in CHANNEL_KINDS:
            nearest = get_close_matches(self.kind.lower(), CHANNEL_KINDS, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else "email and others go through 'apprise'"
            raise ValueError(f"kind {self.kind!r} is not one of {', '.join(CHANNEL_KINDS)}; {hint}")
        if (self.kind == "pagerduty") != bool(self.routing_key):
            raise ValueError("kind 'pagerduty', and no other, needs routing_key, an Events v2 service's key")
        if self.kind == "apprise":
            if not self.url or "://" not in self.url.get_secret_value():
                raise ValueError("needs an Apprise url, such as mailtos://user:password@example.com")
            if self.headers:
                raise ValueError("kind 'apprise' takes no headers; put options in its url")
        # PagerDuty has a default url, but an empty one is a variable that was not filled in.
        elif self.kind != "pagerduty" or self.url is not None:
            require_web_address(self.url)
        return self

    def wants(self, finding: Finding) -> bool:
        """Month-wide alerts concern every agent, so `agents` does not hold them back."""
        return (
            finding.kind in self.kinds
            and (finding.severity == "critical" or self.min_severity == "warning")
            and (finding.agent is None or any(matches(pattern, finding.agent) for pattern in self.agents))
        )

    @property
    def url_scheme(self) -> str:
        return self.url.get_secret_value().partition("://")[0].strip().lower() if self.url else ""

    @property
    def is_narrowed(self) -> bool:
        """Whether it is for some series only."""
        return bool(self.labels) or self.series != ("*",)

    def takes_series(self, name: str, labels: dict[str, str]) -> bool:
        return self.labels.items() <= labels.items() and any(matches(one, name) for one in self.series)

    def takes_group(self, labels: dict[str, str]) -> bool:
        return self.labels == labels and self.series == ("*",)


class AgentSettings(AgentRules):
    """The rules of the agents that match `name`, and who looks after them."""

    owner: str | None = Field(default=None, max_length=200)
    runbook: str | None = Field(default=None, pattern=r"^https?://\S+$", max_length=500)


def agent_settings(entries: Iterable[AgentSettings], agent: str | None) -> AgentSettings:
    """For each key, what the first matching entry that sets it says."""
    own: dict[str, Any] = {}
    for entry in entries:
        if agent is not None and matches(entry.name, agent):
            own = entry.model_dump(exclude_none=True) | own
    return AgentSettings.model_validate({"name": "*"} | own)


class AlertSettings(StrictModel):
    heartbeat_url: Annotated[Secret, AfterValidator(require_web_address)] | None = None
    max_unscorable_pct: float = Field(default=20, ge=0, le=100)
    false_pages_per_year: float = Field(default=1, gt=0, allow_inf_nan=False)
    digest_above: int = Field(default=10, ge=1)
