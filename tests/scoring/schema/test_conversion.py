from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month
from scoring.schema.conversion import source_table
from scoring.schema.sources import DEMAND
from tests.inputs.warehouse.databases import BANDS_HEADER, Database


def typed(name, values, timezone="Europe/Brussels"):
    frame = pd.DataFrame({"series": "s", "period": "2026-01-01", "actual": 1, name: values})
    return source_table(DEMAND, frame, timezone)[name].to_pylist()


@pytest.mark.parametrize(
    "values",
    [
        ["2026-07-01"],
        ["2026-07"],
        ["2026/7/1"],
        ["2026-06-30 22:00 UTC"],
        [date(2026, 7, 1)],
        pd.Categorical(["2026-07-01"]),
        pd.period_range("2026-07", periods=1, freq="M"),
        pd.to_datetime(["2026-07-01"]).as_unit("ns"),
        ["2026-07-01 00:00", "2026-07-01T03:00+05:00", "2026-06-30T22:00Z"],
        [datetime(2026, 7, 1), datetime(2026, 6, 30, 22, tzinfo=UTC)],
    ],
    ids=str,
)
def test_every_type_of_time_is_the_same_instant(values):
    assert set(typed("period", values)) == {datetime(2026, 6, 30, 22, tzinfo=UTC)}


@pytest.mark.parametrize(
    ("day", "timezone", "start"),
    [
        ("2026-09-06", "America/Santiago", "2026-09-06 04:00Z"),  # midnight is skipped
        ("2026-11-01", "America/Havana", "2026-11-01 04:00Z"),  # midnight comes twice
        ("2050-07-01", "Europe/Brussels", "2050-06-30 22:00Z"),  # past the zone's listed changes
    ],
)
def test_a_day_starts_at_its_first_instant(day, timezone, start):
    assert typed("period", [day], timezone) == [pd.Timestamp(start)]


@pytest.mark.parametrize("time", ["2026-03-29 02:30", "2026-10-25 02:30"])
def test_a_frame_with_a_skipped_or_repeated_time_is_refused(time):
    with pytest.raises(ValueError, match=f"skip or repeat {time}"):
        typed("period", [time])


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.1, np.nan], np.float32),
        pd.array([0.1, None], "Float32"),
        [Decimal("0.1"), None],
        [" 0.1", ""],
        pd.Series([0.1, ""], dtype=object),
    ],
    ids=str,
)
def test_every_type_of_number_is_the_number_as_written(values):
    assert typed("actual", values) == [0.1, None]


@pytest.mark.slow
def test_a_nul_in_a_name_in_the_warehouse_costs_one_row():
    warehouse = Database("sqlite:///warehouse.db")
    warehouse.load(
        forecast_bands=BANDS_HEADER + "a,cpu,2025-03-02,90,1,2\na,cpu,2025-03-03,90,1,2",
        realised_demand="series,period,actual\ncpu,2025-03-02,1\ncpu,2025-03-03,1",
    )
    warehouse.run("UPDATE forecast_bands SET series = 'cpu' || char(0) || 'x' WHERE period > '2025-03-03'")
    monitor = Monitor(warehouse.settings)
    run_month(monitor, "2025-03", notify=False)
    assert monitor.store.read("rows").set_index("reason")["count"].to_dict() == {"invalid": 1, "scored": 1}
