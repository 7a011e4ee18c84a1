"""Numbers and times, however they are spelled."""

import calendar
import csv
import math

import pandas as pd
import pytest

from pipelines.common.errors import BandwatchError, UsageError
from tests.inputs.files.helpers import read


def demand(*options, separator=",", timezone="UTC", **columns):
    columns = {"series": "s", "period": "2026-03-02", "actual": "1", **columns}
    count = max(len(cells) for cells in columns.values() if isinstance(cells, list))
    cells = (each if isinstance(each, list) else [each] * count for each in columns.values())
    with open("f.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([columns, *zip(*cells, strict=True)])
    return read("f.csv", *options, timezone=timezone)["realised_demand"]


def periods(cells, *options, **details):
    return demand(*options, period=cells, **details)["period"].dt.strftime("%Y-%m-%d %H:%M:%S").tolist()


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (",", ["1,234.5", "12,345,678", "1,200"], [1234.5, 12345678, 1200]),
        (",", ["1,200", "987"], [1200, 987]),
        (",", ["1.200", "1e3", "+.5", "-inf"], [1.2, 1000, 0.5, -math.inf]),
        (",", ["12,5", "1,200"], [12.5, 1.2]),
        (",", ["1,23,456.5", "1'234.5"], [123456.5, 1234.5]),
        (",", ["(3.5)", "3.5-", "\u22123.5", "１２", " 90 % "], [-3.5, -3.5, -3.5, 12, 90]),
        (";", ["1.234,5", "1.200", "1\u00a0234,5", "1,5E+03"], [1234.5, 1200, 1234.5, 1500]),
        (";", ["1.200", "12.5"], [1.2, 12.5]),
        (";", ["0,125", "1,200"], [0.125, 1.2]),
        ("\t", ["1.200"], [1.2]),
        (",", ["250m", "1100m", "2", "3M", "5000000n", "262144k"], [0.25, 1.1, 2, 3e6, 0.005, 262144e3]),
        (",", ["2Gi", "1.5Ki", "512Mi", "7"], [2**31, 1536, 2**29, 7]),
    ],
)
def test_numbers(separator, cells, numbers):
    assert demand(separator=separator, actual=cells)["actual"].tolist() == numbers


def test_the_ways_to_write_no_number():
    assert demand(actual=["", "NA", "NaN", "null", "#N/A", "3"])["actual"].isna().tolist() == [True] * 5 + [
        False
    ]


@pytest.mark.parametrize(
    ("separator", "cell", "point", "comma"), [(";", "1.200", 1.2, 1200), ("\t", "1,200", 1200, 1.2)]
)
def test_a_number_that_reads_two_ways_is_settled_by_another_column_or_an_option(
    separator, cell, point, comma
):
    with pytest.raises(UsageError, match=r"f\.csv, line 3, column 'actual'.*--decimal"):
        demand(separator=separator, actual=["7", cell])
    assert demand("--decimal", "point", separator=separator, actual=[cell])["actual"][0] == point
    assert demand("--decimal", "comma", separator=separator, actual=[cell])["actual"][0] == comma
    assert demand(separator=separator, actual=[cell], peak=["12,5"])["actual"][0] == comma


@pytest.mark.parametrize("cell", ["12,5", "1,2,3", "1.2k", "1.5m", "2GB", "#DIV/0!", "0x10", "1 2", "true"])
def test_what_is_not_a_number_is_refused(cell):
    with pytest.raises(BandwatchError, match="line 4, column 'actual'"):
        demand(actual=["1.5", "2.5", cell])


LOCAL = [
    *("2026-03-14T15:30:00", "2026-03-14 15:30", "2026/3/14 15:30:00.000", "20260314T153000", "202603141530"),
    *("14/03/2026 15:30", "3/14/26 3:30 PM", "14.03.2026 15:30", "14-03-2026 15:30", "14-Mar-26 15:30"),
    *("Saturday, March 14th, 2026, 3:30 p.m.", "2026年3月14日 15:30", "46095.64583", "46095,6458333"),
    *("Mar 14, 2026 @ 15:30:00.000", "March 14, 2026 at 3:30 PM"),
]
ZONED = [
    *("2026-03-14T19:30:00Z", "2026-03-14 19:30:00 UTC", "2026-03-15T01:00:00+05:30", "2026-03-14 20:30+01"),
    *(
        "2026-03-14 11:30:00.000 -0800",
        "Sat, 14 Mar 2026 19:30:00 GMT",
        "2026-03-14T20:30+01:00[Europe/Paris]",
    ),
    *("1773516600", "1773516600.0", "1773516600000", "1773516600000000", "1773516600000000000"),
]


@pytest.mark.parametrize("cell", LOCAL + ZONED)
def test_times(cell):
    assert periods([cell], timezone="America/New_York") == ["2026-03-14 19:30:00"]


@pytest.mark.parametrize(
    "cell", ["2026-03", "Mar 2026", "20260301", "01.03.2026", "2026-02-28 24:00", "1 Mar 2026 12 am"]
)
def test_days_and_months_start_at_local_midnight(cell):
    assert periods([cell], timezone="Asia/Tokyo") == ["2026-02-28 15:00:00"]


def test_an_epoch_time_in_a_column_of_floats_is_whole():
    pd.DataFrame({"series": ["s"], "period": [1.7712e12], "actual": [1]}).to_parquet("f.parquet")
    assert read("f.parquet").actuals() == [("s", "2026-02-16", 1)]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-02-30",
        "17",
        "soon",
        "15:30",
        "26-Mar",
        "45 Mar",
        "2026 Sun",
        "2026",
        "2025-W53",
        "2026Q5",
        "26-03-04",
        "2026-03-14 15:30 CST",
        "1.77352E+12",
        "0001-01-01",
    ],
)
def test_what_is_not_a_time_is_refused(cell):
    with pytest.raises(BandwatchError, match="line 3, column 'period'"):
        periods(["2026-03-02", cell])


def test_the_order_of_day_and_month_is_settled_by_the_file_or_an_option():
    march, april = "2026-03-04 00:00:00", "2026-04-03 00:00:00"
    with pytest.raises(UsageError, match=r"f\.csv, line 3, column 'period': '03/04/2026'.*--date-order"):
        periods(["03/03/2026", "03/04/2026"])
    assert periods(["03/04/2026", "13/04/2026"])[0] == april
    assert periods(["03/04/2026", "03/13/2026"])[0] == march
    assert periods(["03/04/2026"], recorded_at=["03/20/2026 08:00"]) == [march]
    assert periods(["03/04/2026"], "--date-order", "day-first") == [april]
    with pytest.raises(BandwatchError, match=r"line 3.*not a day-first date"):
        periods(["13/04/2026", "04/13/2026"])


def test_a_local_time_that_occurs_twice_is_settled_by_an_option():
    def hours(*options):
        cells = ["2026-11-01 00:30", *["2026-11-01 01:30"] * 3]
        found = periods(cells, *options, series=["a", "a", "b", "a"], timezone="America/New_York")
        return [int(time[11:13]) for time in found]

    with pytest.raises(UsageError, match=r"f\.csv, line 3, column 'period'.*twice.*--repeated-hour"):
        hours()
    assert hours("--repeated-hour", "earlier") == [4, 5, 5, 5]
    assert hours("--repeated-hour", "later") == [4, 6, 6, 6]
    assert hours("--repeated-hour", "in-order") == [4, 5, 5, 6]


@pytest.mark.parametrize(
    ("name", "hour"),
    [
        *((name, 12) for name in ("HourUTC", "time_utc", "UTCTime", "Time (GMT)", "HOURUTC")),
        *((name, 11) for name in ("outcome_time", "OUTCOME", "Date/Time", "Time (CET)", "time_cest")),
        ("Time (UTC+5:00)", 7),
        ("Time (UTC-3)", 15),
        ("time (America/New_York)", 17),
    ],
)
def test_a_columns_name_may_state_its_zone(name, hour):
    cells = {name: ["2026-03-02 12:00", "2026-03-02 12:00+02:00"]}
    found = demand(f"--map=period={name}", timezone="Europe/Oslo", **cells)
    assert found["period"].dt.hour.tolist() == [hour, 10]


def test_an_abbreviated_zone_must_be_the_configured_one():
    with pytest.raises(UsageError, match="is in PST, and `timezone` is UTC"):
        demand("--map=period=Time PST", **{"Time PST": ["2026-03-02 12:00"]})


@pytest.mark.parametrize(
    ("name", "hours", "starts"),
    [
        ("Hour", [1, 2, 24], [0, 1, 23]),
        ("Hour", [0.0, 2.0, 23.0], [0, 2, 23]),
        ("Hour", ["08:00", "9 pm"], [8, 21]),
        ("Hour Ending", [8, 9], [7, 8]),
        ("hour beginning", [8, 9], [8, 9]),
        ("Hour", [8, 9], None),
        ("Hour", [0, 24], None),
    ],
)
def test_a_date_and_the_number_of_an_hour(name, hours, starts):
    def found():
        return demand(f"--map=period=day+{name}", day="3/13/2026", **{name: hours})["period"]

    if starts:
        assert found().dt.strftime("%F %R").tolist() == [f"2026-03-13 {hour:02}:00" for hour in starts]
    else:
        with pytest.raises(UsageError, match="Rename it 'hour beginning' or 'hour ending'"):
            found()


def test_a_skipped_time_is_refused_but_a_day_without_a_midnight_is_not():
    with pytest.raises(BandwatchError, match=r"line 2.*does not exist in America/New_York"):
        periods(["2026-03-08 02:30"], timezone="America/New_York")
    assert periods(["2022-09-11"], timezone="America/Santiago") == ["2022-09-11 04:00:00"]


@pytest.mark.parametrize(
    ("cells", "start"),
    [
        (["2026-W01", "2026W01", "2026 W01", "W1 2026", "2026-W01-1", "2025-12-29/2026-01-04"], "2025-12-29"),
        (["Jul-26", "Jul '26", "07/2026", "7.2026", "2026M07", "2026 Jul", "July 2026"], "2026-07-01"),
        (["2026Q3", "2026 Q3", "2026-Q3", "Q3 2026", "Q3-26", "2026H2"], "2026-07-01"),
        (["2026", "2026.0"], "2026-01-01"),
    ],
)
def test_a_label_means_the_start_of_its_period(cells, start):
    assert periods(cells) == [f"{start} 00:00:00"] * len(cells)


@pytest.mark.parametrize("names", [calendar.month_name, calendar.month_abbr])
def test_every_month_is_read_by_its_name(names):
    days = [f"2026-{month:02}-03 00:00:00" for month in range(1, 13)]
    assert periods([f"3 {name} 2026" for name in names[1:]]) == days


def test_days_without_a_year_are_not_taken_for_months():
    with pytest.raises(BandwatchError, match="'Mar-01' could be a day or a month"):
        periods(["Mar-01", "Mar-02"])


@pytest.mark.parametrize("cell", ["2262-04-11", "1899-12-31 23:00", "2262"])
def test_a_date_out_of_range_states_the_range(cell):
    with pytest.raises(BandwatchError, match="outside the years 1900 to 2199"):
        periods([cell])
