"""An event: a change to an alert, as the channels are told of it."""

from dataclasses import dataclass

from pipelines.common.alert import Alert
from pipelines.store.alert_records import Action


@dataclass(frozen=True, kw_only=True)
class Event:
    """What a channel is asked to send."""

    action: Action
    alert: Alert
    link: str
    ui_link: str
    owner: str | None = None
    runbook: str | None = None

    @property
    def deployment(self) -> str:
        # From the key, so that a resolve still matches its trigger after the deployment is renamed.
        return self.alert.key.partition("/")[0]

    @property
    def title(self) -> str:
        label = self.alert.severity if self.action == "trigger" else self.alert.state
        return f"[{self.deployment}] {label.upper()}: {self.alert.summary}"

    @property
    def lines(self) -> list[str]:
        if self.action == "resolve" and self.alert.closed_because:
            return [self.alert.closed_because]
        return [*self.alert.details, *filter(None, [self.owner and f"Owner: {self.owner}"])]

    @property
    def links(self) -> dict[str, str]:
        pages = {
            "Open in Bandwatch": self.link != self.ui_link and self.link,
            "Open in Dagster": self.ui_link,
        }
        return {text: url for text, url in (pages | {"Runbook": self.runbook}).items() if url}
