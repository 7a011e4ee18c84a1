"""Running a month again from the UI or a sensor, which know nothing of the command's options."""

import pickle
import uuid
from datetime import date

import pytest

from pipelines.common.errors import BandwatchError
from pipelines.orchestration.assembly import build_definitions
from tests.faults.site import MONTH, OLD


@pytest.mark.slow
def test_an_exclusion_written_as_toml_dates_adds_no_revision(site):
    days = {edge: date.fromisoformat(f"{MONTH}-0{day}") for edge, day in [("start", 2), ("end", 3)]}
    site.configure(scoring={"exclusions": [{"reason": "outage", **days}]}).load(OLD).monitor.run(MONTH)
    build_definitions(site.settings).resolve_job_def("monthly").execute_in_process(partition_key=MONTH)
    assert list(site.store.revisions()["revision"]) == [1]
    assert list(site.store.read("scorecards")["periods"]) == [4 * 26] * 2


@pytest.mark.parametrize("content", [b"\x80\x05cscoring.tally\nTally\n.", pickle.dumps([{1, 2}], 5)])
def test_a_step_file_of_an_earlier_release_asks_for_a_new_run(site, content):
    key = f"{uuid.uuid4()}-plan"
    with site.monitor.snapshots.writing(f"steps/{key}.pickle") as file:
        file.write(content)
    with pytest.raises(BandwatchError, match=r"another release of Bandwatch.*from the start"):
        site.monitor.snapshots.load_step(key)
