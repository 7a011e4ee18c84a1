"""What pandas and R write by default, nested JSON, and files at the limits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.filetypes import delimited, parquet
from pipelines.inputs.files.opening import open_tables
from pipelines.inputs.files.options import ReadingOptions
from tests.inputs.files.helpers import SAMPLE_OPTIONS, SAMPLES, assert_same, read, write

A = ("--agent=a", "--series=web")
DAYS = pd.date_range("2026-03-02", periods=2)
BANDS = [("web", "2026-03-02", 80, 1, 2), ("web", "2026-03-03", 80, 3, 4)]
BAND = "series period target_pct low high"
PANDAS = {
    "f.csv": pd.DataFrame.to_csv,
    "f.xlsx": pd.DataFrame.to_excel,
    "f.parquet": pd.DataFrame.to_parquet,
    "f.json": lambda frame, path: frame.to_json(path, date_format="iso"),
    "split.json": lambda frame, path: frame.to_json(path, orient="split", date_format="iso"),
    "index.json": lambda frame, path: frame.to_json(path, orient="index", date_format="iso"),
}
COLUMNS = {
    "one level": ["web_q10", "web_q90"],
    "two levels": pd.MultiIndex.from_product([["web"], [0.1, 0.9]]),
    "three levels": pd.MultiIndex.from_product([["web"], [0.8], ["lower", "upper"]]),
    "named levels": pd.MultiIndex.from_product([["web"], [0.1, 0.9]], names=["variable", "alpha"]),
}


@pytest.mark.filterwarnings("ignore:The DataFrame has column names of mixed type")
@pytest.mark.parametrize("index_name", [None, "date"])
@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("name", PANDAS)
def test_a_frame_with_its_times_in_the_index(name, columns, index_name):
    PANDAS[name](pd.DataFrame([[1, 2], [3, 4]], DAYS.rename(index_name), COLUMNS[columns]), name)
    assert read(name, "--agent=a").bands(BAND) == BANDS


@pytest.mark.parametrize(
    "text",
    [
        '"Lo.80" "Hi.80"\n"2026-03-02" 1 2\n"2026-03-03" 3 4\n',
        '"";"Lo.80";"Hi.80"\n"2026-03-02";1,0;2\n"2026-03-03";3;4\n',
        '"","date","Lo.80","Hi.80"\n"1",2026-03-02,1,2\n"2",2026-03-03,3,4\n',
        ",Unnamed: 0,q10,q90\n0,2026-03-02,1,2\n1,2026-03-03,3,4\n",
        "Plan\n\n,y,y\n,,\n,0.1,0.9\n2026-03-02,1,2\n2026-03-03,3,4\n",
        ",Forecast,Forecast\ndate,q10,q90\n2026-03-02,1,2\n2026-03-03,3,4\n",
    ],
)
def test_row_names_and_headings(text):
    assert read(write("f.csv", text), *A).bands(BAND) == BANDS


@pytest.mark.parametrize("names", ["date,target_date,q10,q90", "ds,Valid Time,yhat_lower,yhat_upper"])
def test_a_date_beside_a_target_date_is_the_issue_time(names):
    frames = read(write("f.csv", f"{names}\n2026-03-01,2026-03-02,1,2\n"), *A, "--target-pct=80")
    assert frames.bands("issued_at period") == [("2026-03-01", "2026-03-02")]


@pytest.mark.parametrize(
    "text",
    [
        ",q10,q90\n730,1,2\n",
        "date,time,q10,q90\n2026-03-02,10:00,1,2\n",
        "date,forecast_date,q10,q90\n2026-03-01,2026-03-02,1,2\n",
    ],
)
def test_a_period_is_asked_for_where_it_would_be_a_guess(text):
    with pytest.raises(UsageError, match="--map period="):
        read(write("f.csv", text), *A)


def test_a_date_and_a_time_make_a_period_and_each_column_of_actuals_a_series():
    write("f.csv", "date,time,web,db\n2026-03-02,10:00,1,2\n")
    frames = read("f.csv", "--map=period=date+time", "--map=actual=web+db")
    assert frames.actuals() == [("db", "2026-03-02 10:00", 2), ("web", "2026-03-02 10:00", 1)]


POINTS = [{"at": {"day": day}, "band": {"min": low, "max": high}} for _, day, _, low, high in BANDS]
NESTED = {
    "records.json": lambda path: write(path, json.dumps(POINTS)),
    "wrapped.json": lambda path: write(path, json.dumps({"ok": True, "data": {"items": POINTS}})),
    "grouped.json": lambda path: write(path, json.dumps([{"series": "web", "points": POINTS}])),
    "lines.jsonl": lambda path: write(path, "\n".join(map(json.dumps, POINTS))),
    "structs.parquet": lambda path: pq.write_table(pa.Table.from_pylist(POINTS), path),
}


@pytest.mark.parametrize("name", NESTED)
def test_nested_fields_can_be_mapped(name):
    NESTED[name](name)
    maps = ["--map=period=at.day", "--map=low=band.min", "--map=high=band.max"]
    assert read(name, *A, "--target-pct=80", *maps).bands(BAND) == BANDS


SAVERS = {
    "f.csv": lambda frame, path: frame.to_csv(path, index=False),
    "f.json": lambda frame, path: frame.to_json(path, orient="records"),
    "f.parquet": pd.DataFrame.to_parquet,
    "f.arrow": pd.DataFrame.to_feather,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(
    "columns",
    [
        {"date": ["2026-03-02", "2026-03-03"], "prediction_interval": [[1, 2], [3, 4]]},
        {"date": ["2026-03-02", "2026-03-03"], "80%": ["(1.0, 2.0)", "[3 4]"]},
        {"date": ["2026-03-02", "2026-03-03"], "quantile": [[0.1, 0.9]] * 2, "value": [[1, 2], [3, 4]]},
        {"date": [["2026-03-02", "2026-03-03"]], "p10": [[1, 3]], "p90": [[2, 4]], "tags": [["x"]]},
    ],
    ids=["an interval", "an interval as text", "lists of quantiles", "lists of times"],
)
def test_cells_that_hold_several_values(name, columns):
    SAVERS[name](pd.DataFrame(columns), name)
    assert read(name, *A, "--target-pct=80").bands(BAND) == BANDS


def test_parallel_lists_may_be_long_but_not_uneven():
    times = [*pd.date_range("2026-03-01", periods=1440, freq="min").astype(str)]
    results = [{"Id": "m1", "Timestamps": times, "Values": [*range(1440)]}]
    actuals = read(write("f.json", json.dumps({"MetricDataResults": results})), "--series=web").actuals()
    assert (len(actuals), actuals[-1]) == (1440, ("web", "2026-03-01 23:59", 1439))
    write("f.json", json.dumps([*results, {"Id": "m2", "Timestamps": times, "Values": [1]}]))
    with pytest.raises(BandwatchError, match="record 2: the lists in 'Timestamps' and 'Values' differ"):
        read("f.json", "--map=series=Id")


def test_darts_json_gives_a_start_and_a_step():
    document = {"data": [[[1], [2]], [[3], [4]]], "columns": ["web_q0.100", "web_q0.900"]}
    write("f.json", json.dumps(document | {"time_freq": "D", "time_start": "2026-03-02 00:00:00"}))
    assert read("f.json", "--agent=a").bands(BAND) == BANDS


@pytest.mark.parametrize("sample", SAMPLE_OPTIONS)
def test_the_size_of_a_block_changes_nothing(sample, monkeypatch):
    whole = read(SAMPLES / sample, *SAMPLE_OPTIONS[sample])
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 130)
    assert_same(read(SAMPLES / sample, *SAMPLE_OPTIONS[sample]), whole)


@pytest.mark.parametrize("size", [30, 47, 64])
def test_a_later_batch_settles_the_earlier_ones_and_has_its_own_lines(size, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    monkeypatch.setattr(parquet, "BATCH_ROWS", size // 20)
    text = "series;period;actual\n" + "a;03/04/2026;1.200\n" * 3 + '"b\nc";03/04/2026;1\n\nd;13/04/2026;0,5\n'
    actuals = read(write("f.csv", text)).actuals()
    assert actuals[2:] == [("a", "2026-04-03", 1200), ("b\nc", "2026-04-03", 1), ("d", "2026-04-13", 0.5)]
    pd.read_csv("f.csv", sep=";", dtype=str).to_parquet("f.parquet")
    assert read("f.parquet", "--decimal=comma").actuals() == actuals
    with pytest.raises(BandwatchError, match="line 9, column 'actual'"):
        read(write("f.csv", f"{text}e;14/04/2026;x\n"))


def test_eight_gigabytes_in_a_parquet_column_matter_only_if_it_is_used():
    rows = 8000
    blob = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 10**6])
    cells = {
        "period": pd.date_range("2026-03-01", periods=rows, freq="min"),
        "actual": [1] * rows,
        "blob": blob,
    }
    pq.write_table(pa.table(cells), "f.parquet", store_schema=False, dictionary_pagesize_limit=2 * 10**6)
    assert len(read("f.parquet", "--series=web").actuals()) == rows
    with pytest.raises(
        BandwatchError, match="row 1, column 'blob': the cell is over the limit of 10,000 bytes"
    ):
        read("f.parquet", "--map=series=blob")


def test_a_parquet_column_that_is_too_large_is_left_unread(monkeypatch):
    monkeypatch.setattr(parquet, "_SPARE_BYTES", 1000)
    cells = {"period": ["2026-03-02"], "actual": [1], "blob": ["x" * 5000], "tags": [["a"]]}
    pq.write_table(pa.table(cells), "f.parquet", use_dictionary=False)
    assert "not used: 'blob' and 'tags'" in read("f.parquet", "--series=web").said
    monkeypatch.setattr(parquet, "MAX_FILE_BYTES", 1000)
    with pytest.raises(BandwatchError, match="unpacked, is over the limit"):
        read("f.parquet", "--map=series=blob")


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_long_cell_matters_only_if_it_is_used(quote):
    write("f.csv", f"period,actual,blob\n2026-03-02,1,{quote}{'x' * 5 * 10**6}{quote}\n# the end\n")
    assert read("f.csv", "--series=web").actuals() == [("web", "2026-03-02", 1)]
    with pytest.raises(BandwatchError, match="line 2, column 'blob': the cell is over the limit"):
        read("f.csv", "--map=series=blob")


def test_formatting_in_a_sheets_last_column_adds_no_columns():
    book = Workbook()
    for number, row in enumerate([["period", "actual"], ["2026-03-02", 1]], 1):
        book.active.append(row)
        book.active.cell(number, 16384).font = Font(bold=True)
    book.save("f.xlsx")
    (table,) = open_tables(Path("f.xlsx"), ReadingOptions(), set)
    assert table.cells.to_pydict() == {"period": ["2026-03-02"], "actual": [1]}


def test_json_with_a_new_key_in_each_record_is_refused():
    write("f.json", json.dumps([{"period": "2026-03-02", "actual": 1, f"k{n}": 1} for n in range(2000)]))
    with pytest.raises(BandwatchError, match="2,002 different keys"):
        read("f.json", "--series=web")


def test_json_with_a_list_for_each_quantile():
    lists = {
        name: [{"Timestamp": band[1], "Value": band[place]} for band in BANDS]
        for name, place in (("p10", 3), ("p90", 4))
    }
    write("f.json", json.dumps({"Forecast": {"Predictions": lists}}))
    assert read("f.json", *A).bands(BAND) == BANDS


@pytest.mark.parametrize("column", ["Close", "Close X"])
def test_a_second_level_that_is_the_same_throughout(column):
    write("f.csv", "Price,Close,Open\nTicker,X,X\nDate,,\n2026-03-02,5,4\n")
    assert read("f.csv", "--series=x", f"--map=actual={column}").actuals() == [("x", "2026-03-02", 5)]


def test_an_unnamed_index_of_names_tells_rows_apart():
    index = pd.MultiIndex.from_product([["web", "db"], DAYS[:1]])
    pd.DataFrame({"q10": [1, 3], "q90": [2, 4]}, index).to_csv("f.csv")
    with pytest.raises(UsageError, match="--map 'series=column 1'"):
        read("f.csv", *A)
    assert read("f.csv", "--agent=a", "--map=series=column 1").bands("series low") == [("db", 3), ("web", 1)]


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", ""])
def test_an_index_may_be_mapped_by_the_name_it_has(name):
    write("f.csv", f"{name},date,actual\n2026-03-02,2026-01-01,5\n")
    assert read("f.csv", "--series=x", f"--map=period={name}").actuals() == [("x", "2026-03-02", 5)]
