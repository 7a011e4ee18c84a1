"""A folder with settings and one month of data, which comes in an old and a new version."""

import re
from functools import cache

import dagster as dg
import pandas as pd
import tomlkit
from pandas.testing import assert_frame_equal

from pipelines.common.months import last_complete_month
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.settings.file import load_settings
from scoring.api import score_sources
from scoring.schema.columns import COLUMNS, MONTH_TABLES
from scoring.schema.rules import Rules
from tests.faults.driver import Command

MONTH = last_complete_month("UTC")
# To hold 0..44, the band [10, 29] must reach 24.5 from its centre in place of 9.5.
ALERTED = (
    "narrow was overconfident: promised 90%, covered 40%. "
    "Widen the 90% band to 2.58 times its width, which would have covered about 90%.\n"
    "Alerts: 1 overconfident (open). `bandwatch show alerts` has their deliveries.\n"
)
# Demand climbs by one an hour from here, in each of four series.
OLD, NEW = 0, 7
# The bands are [0, 44] and [10, 29]. Of 0..49 they hold 45 and 20; of 7..56, 38 and 20.
_COVERED = {OLD: {"wide": 4 * 45, "narrow": 4 * 20}, NEW: {"wide": 4 * 38, "narrow": 4 * 20}}


def without_reads(said):
    """The counts depend on which steps were retried, and on what ran at the same time."""
    return re.sub(r"Queries made: \d+\. Rows pulled: [\d,]+\.\n", "", said)


def _frames(version):
    hours = pd.DataFrame({"period": pd.date_range(f"{MONTH}-02", periods=50, freq="h", tz="UTC")})
    keys = pd.concat([hours.assign(series=name) for name in ("web", "db", "cache", "queue")])
    bands = [
        keys.assign(agent=agent, target_pct=90.0, low=low, high=high)
        for agent, low, high in [("wide", 0.0, 44.0), ("narrow", 10.0, 29.0)]
    ]
    return {
        "forecast_bands": pd.concat(bands, ignore_index=True),
        "realised_demand": keys.assign(actual=keys.index + float(version)).reset_index(drop=True),
    }


@cache
def _expected(version):
    return score_sources(_frames(version), "UTC", Rules())


def _in_order(frame):
    return frame.sort_values(list(frame.columns), ignore_index=True)


class Site:
    def __init__(self, folder, **values):
        self.folder, self.values, self.commands = folder, {}, []
        self.configure(**values)

    def configure(self, **values):
        self.values |= values
        (self.folder / "bandwatch.toml").write_text(tomlkit.dumps(self.values))
        self.settings = load_settings(self.folder / "bandwatch.toml")
        self.monitor = Monitor(self.settings)
        self.store = self.monitor.store
        return self

    def load(self, version):
        load_frames(self.settings, _frames(version))
        return self

    def seed(self, version):
        """Store the version, without the time that a run takes."""
        tables = {name: _expected(version)[name] for name in MONTH_TABLES}
        self.store.publish(MONTH, tables, "seeded", Rules())
        return self

    def start(self, *faults, arguments=("run",)):
        self.commands.append(Command(self.folder, arguments, faults))
        return self.commands[-1]

    def run(self, *faults):
        return self.start(*faults).ended()

    def close(self):
        for command in self.commands:
            command.kill()

    def assert_holds(self, version, revisions):
        """Every table is that version's, as scoring it in one piece without Dagster gives it."""
        cards = self.store.read("scorecards")
        assert dict(zip(cards["agent"], cards["covered"], strict=True)) == _COVERED[version]
        assert list(self.store.revisions()["revision"]) == list(range(1, revisions + 1))
        for name in COLUMNS.keys() & _expected(version).keys():
            stored = self.store.read(name).drop(columns="revision")
            assert_frame_equal(_in_order(stored), _in_order(_expected(version)[name]), obj=name)

    def instance(self):
        return dg.DagsterInstance.from_config(str(self.settings.state_folder / "dagster"))

    def runs(self):
        with self.instance() as instance:
            return instance.get_runs()

    def steps(self, event_type):
        """The steps that had such an event in the newest run."""
        with self.instance() as instance:
            runs = instance.get_runs(limit=1)
            wanted = dg.DagsterEventType[event_type]
            return [event.step_key for run in runs for event in instance.all_logs(run.run_id, wanted)]
