"""The settings of alerting: `[alerts]`, `[[channels]]` and `[[agents]]`."""

from pydantic import Field, SecretStr

from scoring.rules import StrictModel


class ChannelSettings(StrictModel):
    name: str
    kind: str
    url: SecretStr


class AgentSettings(StrictModel):
    name: str
    owner: str | None = None
    runbook: str | None = None


class AlertSettings(StrictModel):
    heartbeat_url: SecretStr | None = None
    max_unscorable_pct: float = Field(default=20, ge=0, le=100)
