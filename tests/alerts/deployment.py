"""A deployment without Dagster: the real monitor, with short cuts to a stored month."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

from pipelines.alerts.alerting import Alerting
from pipelines.common.months import add_months, last_complete_month
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month, send_alerts
from pipelines.settings.model import Settings
from scoring.api import score_months
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from scoring.schema.tables import conform

LAST = last_complete_month("UTC")
BEFORE = add_months(LAST, -1)
# Periods covered, of 100, by a 90% band.
FINE, WEAK, BAD = 90, 84, 40
_STATE, _built = Path(".bandwatch"), {}


def frames(month, covered_by_agent):
    """100 hours of demand at 10. An agent given None has no valid band.

    A band that misses ends at 7.5, but for five that begin at 12.5, so that FINE has misses on both sides.
    """
    periods = pd.date_range(f"{month}-02", periods=100, freq="h", tz="UTC")

    def bounds(rank, covered):
        if covered is None:
            return {"low": 5, "high": 1}
        return {"low": 12.5 if rank >= max(covered, 95) else 5, "high": 7.5 if covered <= rank < 95 else 15}

    bands = [
        {
            "agent": agent,
            "series": "web",
            "period": period,
            "target_pct": 90,
            **bounds(hour * 37 % 100, covered),
        }
        for agent, covered in covered_by_agent.items()
        for hour, period in enumerate(periods)
    ]
    return pd.DataFrame(bands), pd.DataFrame({"series": "web", "period": periods, "actual": 10})


def _probabilities(month, said):
    """200 events, of which 60% go the way the agent leans; it is `said` sure each time."""
    numbers = np.arange(200)
    leans, right = numbers % 2, numbers % 10 < 6
    events = pd.DataFrame({"event": [f"e{number}" for number in numbers]})
    stated = {"period": pd.Timestamp(f"{month}-05", tz="UTC"), "probability": np.where(leans, said, 1 - said)}
    return {
        PROBABILITIES.name: events.assign(agent="both", **stated),
        OUTCOMES.name: events.assign(outcome=np.where(right, leans, 1 - leans)),
    }


@cache
def _scored(month, agents, said):
    sources = dict(zip([BANDS.name, DEMAND.name], frames(month, dict(agents)), strict=True)) if agents else {}
    sources |= _probabilities(month, said) if said else {}
    tables = score_months(sources, "UTC", Rules()) if sources else {}
    return {name: conform(name, tables.get(name)) for name in MONTH_TABLES}


def begin_with(name, build):
    """Give an empty folder the stores that `build` makes. It runs once for each name, and is then copied."""
    assert not _STATE.exists()
    if name not in _built:
        build()
        _built[name] = {path: path.read_bytes() for path in _STATE.glob("*.db")}
    _STATE.mkdir(exist_ok=True)
    for path, content in _built[name].items():
        path.write_bytes(content)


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
        self.monitor = Monitor(self.settings)
        self.alerting, self.ledger, self.store = (
            Alerting(self.settings, self.monitor.ledger),
            self.monitor.ledger,
            self.monitor.store,
        )
        self.warnings = []

    def with_channel(self, **changes):
        """The same deployment, with its first channel's settings changed."""
        first, *others = self.values["channels"]
        return Deployment(**{**self.values, "channels": [{**first, **changes}, *others]})

    def publish(self, month, covered_by_agent, said=None, fingerprint="rows"):
        """With `said`, the agent `both` states probabilities too."""
        rows = month, tuple(covered_by_agent.items()), said
        publish = partial(self.store.publish, month, _scored(*rows), fingerprint, self.settings.scoring)
        if _STATE.exists() or self.values.keys() & {"results", "scoring", "timezone"}:
            publish()
        else:
            begin_with((*rows, fingerprint), publish)

    def alert(self, month, notify=None):
        return send_alerts(self.monitor, month, notify, self.warnings.append)

    def run(self, month, covered_by_agent, notify=None):
        self.publish(month, covered_by_agent)
        return self.alert(month, notify)

    def score(self, month, notify=None, **frames):
        """A whole run, after loading any frames, which are named as the source tables are."""
        if frames:
            load_frames(self.settings, frames)
        return run_month(self.monitor, month, notify)

    def states(self, kind="overconfident"):
        alerts = self.ledger.alerts().query("kind == @kind")
        return dict(zip(alerts["key"].str.removeprefix(f"prod/{kind}/"), alerts["state"], strict=True))


def write_settings(site):
    """Give commands and the daemon the same settings."""
    Path("bandwatch.toml").write_text(tomlkit.dumps(site.values))
    return site


def load(bandwatch, covered_by_month):
    """Put an agent `cpu` and its demand into the warehouse."""
    months = [frames(month, {"cpu": covered}) for month, covered in covered_by_month.items()]
    for name, parts in zip(["bands.csv", "demand.csv"], zip(*months, strict=True), strict=True):
        pd.concat(parts).to_csv(name, index=False)
    bandwatch("load", "bands.csv", "demand.csv")


def correct_actuals(bandwatch, month):
    """Newer actuals for all but ten hours, inside every band, which make a BAD month a fine one."""
    _, demand = frames(month, {"cpu": BAD})
    demand[demand.index * 37 % 100 < FINE].assign(actual=7, recorded_at=pd.Timestamp.now("UTC")).to_csv(
        "fix.csv", index=False
    )
    bandwatch("load", "fix.csv")
