"""The contract of every type of file, and the ways each is really saved."""

import gzip
import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files import table
from pipelines.inputs.files.opening import FILE_TYPES
from tests.inputs.files.helpers import SAMPLE_OPTIONS, SAMPLES, assert_same, read, write

# By the first suffix of each type: how to write it, and what it calls the place of the second row.
WRITERS = {
    ".csv": (lambda frame, path: frame.to_csv(path, index=False), "line 3"),
    ".parquet": (lambda frame, path: frame.to_parquet(path), "row 2"),
    ".arrow": (lambda frame, path: frame.to_feather(path), "row 2"),
    ".json": (lambda frame, path: frame.to_json(path, orient="records"), "record 2"),
    ".xlsx": (lambda frame, path: frame.to_excel(path, index=False), "row 3"),
}
each_type = pytest.mark.parametrize("suffix", [file_type.suffixes[0] for file_type in FILE_TYPES])
CLEAN = "series,period,actual\ncafé,2026-03-02,1200.5\n06,2026-03-14,-7\n"
ACTUALS = [("06", "2026-03-14", -7), ("café", "2026-03-02", 1200.5)]


def clean_frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"series": str})


@pytest.mark.parametrize("sample", [name for name in SAMPLE_OPTIONS if name.endswith(".csv")])
def test_each_sample_reads_the_same_in_each_type(sample):
    names = dict.fromkeys(["series", "event"], str)
    frame = pd.read_csv(SAMPLES / sample, dtype=names, keep_default_na=False, na_values=[""])
    expected = read(SAMPLES / sample, *SAMPLE_OPTIONS[sample])
    for suffix in (file_type.suffixes[0] for file_type in FILE_TYPES[1:]):
        WRITERS[suffix][0](frame, f"f{suffix}")
        assert_same(read(f"f{suffix}", *SAMPLE_OPTIONS[sample]), expected)


@each_type
def test_each_type_may_be_gzipped_and_in_a_folder(suffix, tmp_path):
    WRITERS[suffix][0](clean_frame(), f"f{suffix}")
    write(f"export/F{suffix.upper()}.gz", gzip.compress((tmp_path / f"f{suffix}").read_bytes()))
    assert read("export").actuals() == ACTUALS


@each_type
def test_each_type_names_the_place_of_a_bad_value(suffix):
    writer, place = WRITERS[suffix]
    writer(clean_frame().assign(actual=["1", "lots"]), f"f{suffix}")
    with pytest.raises(
        BandwatchError, match=f"f{suffix}, .*{place}, column 'actual': 'lots' is not a number"
    ):
        read(f"f{suffix}")


@each_type
@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_each_type_refuses_a_file_that_is_cut_off(suffix, packed, tmp_path):
    path = tmp_path / f"f{suffix}"
    WRITERS[suffix][0](clean_frame(), path)
    path.write_bytes(packed(path.read_bytes())[:-6])
    with pytest.raises(BandwatchError, match=f"f{suffix}"):
        read(tmp_path)


@each_type
def test_each_type_refuses_a_file_over_its_limit(suffix):
    with open(f"f{suffix}", "wb") as sparse:
        sparse.truncate(table.MAX_FILE_BYTES + 1)
    with pytest.raises(BandwatchError, match=r"over the limit of [\d,]+ MB"):
        read(f"f{suffix}")


@each_type
def test_each_type_refuses_too_many_rows(suffix, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1)
    WRITERS[suffix][0](clean_frame(), f"f{suffix}")
    with pytest.raises(BandwatchError, match="limit of 1 rows"):
        read(f"f{suffix}")


RESAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("cp1252", "utf-16", "utf-32")},
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "header spelling": CLEAN.replace("series,period,actual", " Series ,PERIOD,Actual\u00a0"),
    "titles": 'Démand, by series\n"Exported\nby",period\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n06", "\n\n  \n,,\n06") + ",,\n\n",
    "spaces and quotes": CLEAN.replace(",2026-03-02,", ' , "2026-03-02", '),
    "separator after rows only": CLEAN.replace("5\n", "5,\n"),
    "separator after header only": CLEAN.replace("actual", "actual,"),
    "units and total": CLEAN.replace("actual\n", "actual\n,,MW\n") + "Total,,1193.5\n",
    "repeated header": CLEAN.replace("\n06", "\nseries,period,actual\n06"),
    "psql footer": CLEAN + "(2 rows)\n",
}


@pytest.mark.parametrize("content", RESAVED.values(), ids=RESAVED)
def test_separated_text_however_it_was_saved(content):
    assert read(write("f.csv", content)).actuals() == ACTUALS


def test_a_named_encoding_is_for_the_files_that_are_not_unicode():
    write("f.csv", CLEAN.replace("café", "Москва").replace("06,", "Новосибирск,").encode("cp1251"))
    write("g.csv", CLEAN.replace("06,", "Омск,"))
    frames = read("f.csv", "g.csv", "--encoding", "Windows-1251")
    assert [row[0] for row in frames.actuals()] == ["café", "Москва", "Новосибирск", "Омск"]


@pytest.mark.parametrize(
    ("encoding", "said"), [("cp1252", "cp1252, "), ("utf-16", "utf-16le, "), ("utf-8", "")]
)
def test_the_encoding_is_named_unless_it_is_utf8(encoding, said):
    assert f"(CSV, {said}times in UTC)" in read(write("f.csv", CLEAN.encode(encoding))).said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'Title\n\n{CLEAN}\n"a\nb",2026-03-02,1\n,,\nc,2026-03-02,x\n', "line 10, column 'actual'"),
        (f"{CLEAN}c,2026-03-02,1,200\n", "line 4: the header has 3 cells and this row has 4"),
        ('period,actual,series\n2026-03-02,1,"a\n2026-03-03,2,b\n', "line 2: a quote is not closed"),
        ("series,period,actual,Actual\na,2026-03-02,1,2\n", "2 columns named"),
        (f"{CLEAN}c,,1\n", "line 4, column 'period': an empty cell gives the row no period"),
        (f"{CLEAN}a\0b,2026-03-02,1\n", "line 4, column 'series': .* NUL"),
        ("series,period,actual\n", "no rows"),
        ("\n", "is empty"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "is not CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"\.xls workbook"),
    ],
)
def test_broken_text_is_refused_with_its_place(content, message):
    with pytest.raises(BandwatchError, match=message):
        read(write("f.csv", content))


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_json_as_pandas_writes_it(orient):
    clean_frame().to_json("f.json", orient=orient, indent=2)
    assert read("f.json").actuals() == ACTUALS


@pytest.mark.parametrize("last", [8, "8", 8.0])
def test_long_json_lines_keep_their_offsets_when_a_type_changes(last):
    records = [{"series": "a", "period": "2026-03-02T10:00:00+05:30", "actual": 1}] * 1500
    records.append({"series": "b", "period": "2026-03-02T10:00:00", "actual": last})
    frames = read(write("f.jsonl", "\n".join(map(json.dumps, records))), timezone="Europe/Brussels")
    assert frames.actuals()[-2:] == [("a", "2026-03-02 04:30", 1), ("b", "2026-03-02 09:00", 8)]


def test_a_table_of_empty_quotes_has_no_columns():
    with pytest.raises(BandwatchError, match="Its columns are none"):
        read(write("f.csv", '"",""\n"",""\n'))


def test_a_bad_json_line_is_named():
    with pytest.raises(BandwatchError, match=r"f\.jsonl, line 3, character"):
        read(write("f.jsonl", '{"series": "a"}\n\n{"series": }\n'))


def test_parquet_types_and_partition_folders():
    cells = {
        "agent": pa.array(["a"]).dictionary_encode(),
        "period": [datetime(2026, 3, 2).date()],
        "issued_at": pa.array([pd.Timestamp("2026-03-01 12:00", tz="Asia/Tokyo")]),
        "target_pct": pa.array([99.9], pa.float32()),
        "low": [Decimal("0.10")],
        "high": pa.array([7], pa.uint8()),
        "notes": [["unused"]],
        "embedding": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2))),
    }
    pq.write_table(pa.table(cells), write("export/series=06/part-0.parquet", b""))
    assert read("export", timezone="Europe/Brussels").bands(
        "agent series period issued_at target_pct low high"
    ) == [("a", "06", "2026-03-01 23:00", "2026-03-01 03:00", 99.9, 0.1, 7)]


def test_sparks_96_bit_times_are_instants():
    noon = datetime(2026, 3, 2, 12)
    cells = {"period": [noon], "times": [[noon]], "actual": [1]}
    pq.write_table(pa.table(cells), "f.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    for column in ("period", "times"):
        frames = read("f.parquet", "--series=s", f"--map=period={column}", timezone="Asia/Tokyo")
        assert frames.actuals() == [("s", "2026-03-02 12:00", 1)]


@pytest.mark.parametrize("null", ["__HIVE_DEFAULT_PARTITION__", "NULL"])
def test_a_null_partition_names_no_one(null):
    write(f"in/agent={null}/part.csv", "series,period,target_pct,low,high\ns,2026-03-02,80,1,2\n")
    assert read("in").bands("agent") == [(None,)]
    assert read("in", "--agent=a").bands("agent") == [("a",)]


@pytest.mark.parametrize(
    ("sign", "name"),
    [("_delta_log/0.json", "Delta Lake"), (".hoodie/x", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
@pytest.mark.parametrize("given", ["lake", "lake/table/day=2", "lake/table/day=2/part.parquet"])
def test_a_table_that_keeps_its_deleted_files_is_refused_by_name(sign, name, given):
    clean_frame().to_parquet(write("lake/table/day=2/part.parquet", b""))
    write(f"lake/table/{sign}", "{}")
    with pytest.raises(BandwatchError, match=f"lake/table is a table of {name}"):
        read(given)


def test_a_hubs_arrow_files_are_read_and_other_types_are_named():
    model = pd.read_csv(next((SAMPLES / "hub/model-output").rglob("*.csv")), dtype={"location": str})
    model.to_feather(write("model-output/a/2026-03-07-a.arrow", b""))
    cells = pa.table(model)
    with pa.ipc.new_stream(write("model-output/b/2026-03-07-b.arrow", b""), cells.schema) as stream:
        stream.write(cells)
    write("model-output/c/2026-03-07-c.orc", "ORC")
    frames = read("model-output")
    assert frames.bands("agent low") == [("a", 100), ("a", 140), ("b", 100), ("b", 140)]
    assert "model-output/c/2026-03-07-c.orc is passed over: it is not of a type" in frames.said


def test_a_pandas_index_of_periods_is_read_as_dates():
    index = pd.period_range("2026-03", periods=1, freq="M", name="period")
    pd.DataFrame({"series": [6], "actual": [1.5]}, index).to_parquet("f.parquet")
    assert read("f.parquet").actuals() == [("6", "2026-03-01", 1.5)]


def test_a_workbook_is_read_as_it_is_shown():
    book = Workbook()
    book.active.append(["Notes about", "this workbook"])
    bands, demand, hidden = (book.create_sheet(name) for name in ("Bands", "Demand", "Old"))
    bands.append(["Capacity plan"])
    bands.append([None, "Agent", "Series", "Period", "Target pct", "Low", "High"])
    bands.append([None, "a", 6, datetime(2026, 3, 2, 9, 59, 59, 995000), 0.9, 1.234, 5])
    bands.append([None, None, "db", datetime(2026, 3, 3), 80, "2.5", 6])
    bands["C3"].number_format, bands["E3"].number_format = "00", "0%"
    bands.merge_cells("B3:B4")
    for sheet, actual in ((demand, 3), (hidden, 4)):
        sheet.append(["series", "period", "actual"])
        sheet.append(["db", 46084, actual])
    hidden.sheet_state = "hidden"
    book.save("f.xlsx")

    frames = read("f.xlsx")
    assert frames.bands("agent series period target_pct low") == [
        ("a", "06", "2026-03-02 10:00", 90, 1.234),
        ("a", "db", "2026-03-03", 80, 2.5),
    ]
    assert frames.actuals() == [("db", "2026-03-03", 3)]
    assert read("f.xlsx", "--sheet", "old").actuals() == [("db", "2026-03-03", 4)]
    with pytest.raises(UsageError, match="no sheet 'Plan', only 'Sheet', 'Bands'"):
        read("f.xlsx", "--sheet", "Plan")


def workbook(*rows):
    book = Workbook()
    for row in (["series", "period", "actual"], *rows):
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("style", "actual"), [("0%", 85), ("0.00%;[Red]-0.00%", 85), ("#,##0.0 %", 85), ('0.00"%"', 0.85)]
)
def test_a_percent_cell_is_the_number_that_it_shows(style, actual):
    book = workbook(["s", "2026-03-02", 0.85])
    book.active["C2"].number_format = style
    book.save("f.xlsx")
    assert read("f.xlsx").actuals() == [("s", "2026-03-02", actual)]


def test_a_workbook_may_count_its_days_from_1904():
    book = workbook(["shown as a date", datetime(2026, 3, 2), 1], ["shown as a number", 46083 - 1462, 2])
    book.epoch = MAC_EPOCH
    book.save("f.xlsx")
    assert [row[1] for row in read("f.xlsx").actuals()] == ["2026-03-02"] * 2


@pytest.mark.parametrize(
    ("cell", "is_from_library", "actual"),
    [
        ('<c r="C2"><f>2+3</f><v></v></c>', True, "refused"),  # openpyxl
        ('<c r="C2"><f>2+3</f><v>0</v></c>', True, "refused"),  # XlsxWriter
        ('<c r="C2" t="str"><f>2+3</f></c>', False, "refused"),
        ('<c r="C2"><f>2+3</f><v>5</v></c>', True, 5),
        ('<c r="C2"><f>2-2</f><v>0</v></c>', False, 0),
        ('<c r="C2" t="str"><f>""</f><v></v></c>', False, None),
    ],
)
def test_a_formula_counts_only_with_its_saved_result(cell, is_from_library, actual):
    book = workbook(["s", "2026-03-02", 7, "=1+1"], ["Total", None, "=SUM(C2:C2)"])
    book.calculation.fullCalcOnLoad = is_from_library
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("f.xlsx", "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, plain.read(name).replace(b'<c r="C2" t="n"><v>7</v></c>', cell.encode()))
    if actual == "refused":
        with pytest.raises(BandwatchError, match="row 2, column 'actual': the formula has no saved result"):
            read("f.xlsx")
    else:
        assert read("f.xlsx").actuals() == [("s", "2026-03-02", actual)]
