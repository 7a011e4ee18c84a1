"""The JSON webhook: one POST per event. Its keys are public."""

from pipelines.alerts.channels.base import Channel, Event


class Webhook(Channel):
    def send(self, event: Event) -> None:
        alert = event.alert
        payload = {
            "action": event.action,
            "key": alert.key,
            "deployment": event.deployment,
            "kind": alert.kind,
            "agent": alert.agent,
            "month": alert.first_month,
            "severity": alert.severity,
            "state": "open" if event.action == "trigger" else alert.state,
            "summary": alert.summary,
            "details": event.lines,
            "figures": alert.figures,
            "link": event.link,
            "owner": event.owner,
            "runbook": event.runbook,
            "lead": alert.lead,
            "group": alert.group,
            "series": [note["name"] for note in alert.series],
            "labels": alert.labels,
            "ui_link": event.ui_link,
        }
        self.post(payload)
