"""A deployment without Dagster: real scoring, the real store, and the alerting of a run."""

import pandas as pd

from pipelines.alerts.failures import main_desk
from pipelines.alerts.monthly import alert_on_month
from pipelines.months import add_months, last_complete_month
from pipelines.settings import Settings
from scoring import score_bands
from scoring.tables import MONTH_TABLES, conform

LAST = last_complete_month("UTC")
BEFORE = add_months(LAST, -1)
# Periods covered, of 100, by a 90% band.
FINE, WEAK, BAD = 90, 84, 40


def frames(month, covered_by_agent):
    """100 hours of demand at 10. A band that misses ends at 7.5; an agent given None has no valid band."""
    periods = pd.date_range(f"{month}-02", periods=100, freq="h", tz="UTC")
    bands = [
        {"agent": agent, "series": "web", "period": period, "target_pct": 90, "low": 5, "high": high}
        for agent, covered in covered_by_agent.items()
        for hour, period in enumerate(periods)
        for high in [1 if covered is None else 15 if hour * 37 % 100 < covered else 7.5]
    ]
    return pd.DataFrame(bands), pd.DataFrame({"series": "web", "period": periods, "actual": 10})


def webhook(receiver, name="hook", **options):
    return {"name": name, "kind": "webhook", "url": receiver.url, **options}


def heard(receiver):
    """What a webhook has been sent since the last call, as (action, key without the deployment)."""
    events = [(event["action"], event["key"].removeprefix("prod/")) for event in receiver.events]
    receiver.requests.clear()
    return events


class Deployment:
    def __init__(self, **values):
        self.values = {"deployment": "prod", **values}
        self.settings = Settings.model_validate(self.values)
        self.desk = main_desk(self.settings)
        self.ledger, self.store = self.desk.ledger, self.desk.ledger.store
        self.warnings = []

    def with_channel(self, **changes):
        """The same deployment, with its first channel's settings changed."""
        first, *others = self.values["channels"]
        return Deployment(**{**self.values, "channels": [{**first, **changes}, *others]})

    def publish(self, month, covered_by_agent, more=None):
        tables = score_bands(*frames(month, covered_by_agent)) if covered_by_agent else {}
        parts = [part for part in (tables, more) if part]
        whole = {
            name: conform(name, pd.concat([part[name] for part in parts]) if parts else None)
            for name in MONTH_TABLES
        }
        self.store.publish(month, whole, repr(covered_by_agent), self.settings.scoring)

    def alert(self, month, notify=None):
        return alert_on_month(self.settings, self.store, month, notify, self.warnings.append)

    def run(self, month, covered_by_agent, notify=None):
        self.publish(month, covered_by_agent)
        return self.alert(month, notify)

    def states(self, kind="overconfident"):
        alerts = self.ledger.alerts().query("kind == @kind")
        return dict(zip(alerts["key"].str.removeprefix(f"prod/{kind}/"), alerts["state"], strict=True))
