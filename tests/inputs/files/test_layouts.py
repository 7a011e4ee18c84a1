"""The contract of every layout, and what is particular to each."""

import re

import pytest

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.bands import pair_quantiles
from scoring.schema.sources import SOURCES
from tests.inputs.files.helpers import SAMPLE_OPTIONS, SAMPLES, read, write

DTYPES = {"text": "str", "time": "datetime64[us, UTC]", "number": "float64"}
BAND = "agent series period issued_at target_pct below_pct low high point"
FIRST, SECOND, FOURTEENTH = "2026-03-01", "2026-03-02", "2026-03-14"
HUB_HEADER = "reference_date,target,location,target_end_date,output_type,output_type_id,value"

# Layout: its sample, and the bands and actuals in it.
CASES = {
    "canonical": (
        "canonical.csv",
        [
            ("planner", "06", f"{SECOND} 09:00", None, 99.5, None, -3.5, 15, None),
            ("planner", "NA", f"{SECOND} 09:00", None, 90, None, 20, 10, None),
            ("planner", "web api", f"{SECOND} 09:00", FIRST, 90, None, 1200.5, 1500.25, 1350),
            ("planner", "web api", f"{FOURTEENTH} 10:00", FIRST, 90, None, 1210.5, 1510.25, 1360),
        ],
        [
            ("06", f"{SECOND} 09:00", 12),
            ("web api", f"{SECOND} 09:00", 1300),
            ("web api", f"{FOURTEENTH} 10:00", 1600.5),
        ],
    ),
    "Prophet": (
        "prophet.csv",
        [
            ("prophet", "db", SECOND, FIRST, 80, None, 90.25, 120.5, 105.5),
            ("prophet", "db", FOURTEENTH, FIRST, 80, None, 91.25, 121.5, 106.5),
        ],
        [("db", SECOND, 118), ("db", FOURTEENTH, 130)],
    ),
    "Nixtla": (
        "nixtla.csv",
        [
            ("AutoETS", "queue", f"{FOURTEENTH} 10:00", f"{FOURTEENTH} 08:00", 80, None, 45, 56, 50.5),
            ("AutoETS", "queue", f"{FOURTEENTH} 10:00", f"{FOURTEENTH} 08:00", 95, None, 41, 62, 50.5),
            ("AutoETS", "queue", f"{FOURTEENTH} 10:00", f"{FOURTEENTH} 09:00", 80, None, 51, 59, 54.5),
            ("AutoETS", "queue", f"{FOURTEENTH} 10:00", f"{FOURTEENTH} 09:00", 95, None, 48, 61, 54.5),
            ("N-HiTS", "queue", f"{FOURTEENTH} 10:00", f"{FOURTEENTH} 08:00", 80, None, 47, 58, 49),
            ("N-HiTS", "queue", f"{FOURTEENTH} 10:00", f"{FOURTEENTH} 09:00", 80, None, 50, 55, 52),
        ],
        [("queue", f"{FOURTEENTH} 10:00", 57)],
    ),
    "Amazon Forecast": (
        "amazon_forecast.csv",
        [
            ("amazon", "cache", SECOND, SECOND, 89, 10, 20.5, 55, 30),
            ("amazon", "cache", FOURTEENTH, SECOND, 89, 10, 21.5, 58, 32),
        ],
        [("cache", SECOND, 31), ("cache", FOURTEENTH, 19)],
    ),
    "BigQuery": (
        "bigquery.csv",
        [
            ("bigquery", "batch", f"{SECOND} 11:06", None, 95, None, 62.25, 78.75, 70.5),
            ("bigquery", "batch", f"{FOURTEENTH} 11:06", None, 57, None, 61.25, 81.75, 71.5),
        ],
        None,
    ),
    "Snowflake": (
        "snowflake.csv",
        [
            ("snowflake", "all", FOURTEENTH, None, 95, None, 7.25, 12.5, 9.5),
            ("snowflake", "etl", SECOND, None, 95, None, 6.25, 11.5, 8.5),
        ],
        None,
    ),
    "AutoGluon": (
        "autogluon.csv",
        [
            ("chronos", "gpu", SECOND, None, 40, None, 13, 18, 15),
            ("chronos", "gpu", SECOND, None, 80, None, 10, 24, 15),
            ("chronos", "gpu", FOURTEENTH, None, 40, None, 14, 19, 16),
            ("chronos", "gpu", FOURTEENTH, None, 80, None, 11, 27, 16),
        ],
        None,
    ),
    "hubverse": (
        "hub/model-output",
        [
            ("team-model", "01", FOURTEENTH, "2026-03-07", 50, None, 140, 170, 150.5),
            ("team-model", "01", FOURTEENTH, "2026-03-07", 95, None, 100, 230, 150.5),
        ],
        None,
    ),
    "hubverse truth": ("hub/target-data", None, [("01", FOURTEENTH, 181)]),
}


@pytest.mark.parametrize("layout", CASES)
def test_each_layout_gives_the_canonical_columns_and_says_its_name(layout):
    sample, bands, actuals = CASES[layout]
    frames = read(SAMPLES / sample, *SAMPLE_OPTIONS.get(sample, []))
    assert (frames.bands(BAND) if "forecast_bands" in frames else None) == bands
    assert (frames.actuals() if "realised_demand" in frames else None) == actuals
    assert f" as {layout} (CSV" in frames.said
    for name, frame in frames.items():
        expected = [(column, DTYPES[kind]) for column, kind in SOURCES[name].columns.items()]
        assert list(frame.dtypes.astype(str).items()) == expected


@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("prophet.csv", ["--agent", "--series", "--target-pct"]),
        ("bigquery.csv", ["--agent", "--series"]),
        ("snowflake.csv", ["--agent", "--target-pct"]),
        ("autogluon.csv", ["--agent"]),
    ],
)
def test_all_that_a_file_lacks_is_asked_for_at_once(sample, options):
    with pytest.raises(UsageError) as error:
        read(SAMPLES / sample)
    assert re.findall(r"give (--\S+)", str(error.value)) == options


@pytest.mark.parametrize("null", ["", "null", "NULL", r"\N"])
def test_snowflakes_single_series_needs_a_name(null):
    write("f.csv", f"SERIES,TS,FORECAST,LOWER_BOUND,UPPER_BOUND\n{null},2026-03-02,2,1,3\n")
    with pytest.raises(UsageError, match="--series"):
        read("f.csv", "--agent", "a", "--target-pct", "95")


@pytest.mark.parametrize(
    ("quantiles", "pairs"),
    [
        ([2.5, 25, 50, 75, 97.5], [(2.5, 97.5), (25, 75)]),
        ([5, 20, 70, 99], [(5, 99), (20, 70)]),
        ([10, 50, 90, 99], [(10, 90), (None, 99)]),
        ([5, 10, 90], [(10, 90), (5, 90)]),
        ([10, 50], [(10, 50)]),
        ([50], []),
    ],
)
def test_quantiles_pair_into_bands(quantiles, pairs):
    assert pair_quantiles(quantiles) == pairs


def test_a_lone_high_quantile_is_an_upper_bound_and_the_mean_stands_in_for_the_median():
    write("f.csv", "item_id,date,mean,p99\nx,2026-03-02T00:00:00Z,4,9\n")
    assert read("f.csv", "--agent", "a").bands("target_pct below_pct low high point") == [(99, 0, None, 9, 4)]


def test_quantile_names_survive_a_spreadsheet():
    write("f.csv", "item_id;timestamp;2,5E-02;0,975\nx;2026-03-02;1,5;9\n")
    assert read("f.csv", "--agent", "a").bands("target_pct low high") == [(95, 1.5, 9)]


@pytest.mark.parametrize(
    "header", ["unique_id,ds,y", "item_id,timestamp,target", "location,date,observation"]
)
def test_a_tools_input_file_is_read_as_actuals(header):
    frames = read(write("f.csv", f"{header}\n06,2026-03-02,7\n"))
    assert list(frames) == ["realised_demand"]
    assert frames.actuals() == [("06", SECOND, 7)]


@pytest.mark.parametrize(
    ("header", "message"),
    [("unique_id,ds,M-lo-80", "no band.*'M-lo-80'"), ("item_id,date,p50", "no band.*'p50'")],
)
def test_half_a_band_is_refused(header, message):
    with pytest.raises(BandwatchError, match=message):
        read(write("f.csv", f"{header}\nx,2026-03-02,7\n"))


def hub_rows(*cells, target="visits"):
    return "".join(f"2026-03-07,{target},US,2026-03-14,quantile,{cell}\n" for cell in cells)


def test_a_hubs_targets_are_never_pooled_unless_they_name_the_series():
    write("hub/2026-03-07-a-m.csv", f"{HUB_HEADER}\n{hub_rows('0.1,1', '0.9,2')}")
    write("hub/2026-03-07-b-m.csv", f"{HUB_HEADER}\n{hub_rows('0.1,3', '0.9,4', target='beds')}")
    with pytest.raises(UsageError, match=r"'beds' and 'visits'.*--where target="):
        read("hub")
    assert read("hub", "--where", "target=beds").bands("agent low") == [("b-m", 3)]
    assert read("hub", "--map", "series=location+target").bands("series") == [("US/beds",), ("US/visits",)]


def test_a_hubs_other_tasks_are_never_pooled():
    write("f.csv", f"{HUB_HEADER},age\n{hub_rows('0.1,1,young', '0.9,2,young', '0.1,3,old', '0.9,4,old')}")
    with pytest.raises(UsageError, match="--where age="):
        read("f.csv", "--agent", "a")


def test_a_hubs_repeated_and_missing_quantiles_are_kept_for_scoring_to_count():
    other_week = hub_rows("0.9,8").replace("03-14", "03-21")
    write("f.csv", f"{HUB_HEADER}\n{hub_rows('0.1,1', '0.9,2', '0.9,5')}{other_week}")
    assert read("f.csv", "--agent", "a").bands("low high") == [(1, 2), (1, 5), (None, 8)]


def test_a_hubs_revised_truth_carries_its_date():
    write(
        "f.csv", "as_of,date,location,observation\n2026-03-20,2026-03-14,US,5\n2026-03-27,2026-03-14,US,6\n"
    )
    revisions = read("f.csv").rows("realised_demand", "recorded_at actual")
    assert revisions == [("2026-03-20", 5), ("2026-03-27", 6)]


def test_probabilities_and_outcomes_together():
    frames = read(SAMPLES / "probabilities.csv")
    assert frames.rows("forecast_probabilities", "agent event period probability") == [
        ("oracle", "007", SECOND, 0.7),
        ("oracle", "breach", FOURTEENTH, 0.125),
        ("oracle", "open", FOURTEENTH, 1.5),
        ("sceptic", "007", SECOND, 0.25),
    ]
    assert frames.rows("realised_outcomes", "event outcome") == [("007", 1), ("breach", 0)]


def test_probabilities_and_outcomes_apart():
    write("p.csv", "event,period,probability\na,2026-03-02,70%\nb,2026-03-02,0.2\n")
    write("o.csv", "event,outcome\na,TRUE\nb,no\nb,no\nc,0.5\n")
    frames = read("p.csv", "o.csv", "--agent", "x")
    assert frames.rows("forecast_probabilities", "agent probability") == [("x", 0.2), ("x", 0.7)]
    assert frames.rows("realised_outcomes", "event outcome") == [("a", 1), ("b", 0), ("b", 0), ("c", 0.5)]
