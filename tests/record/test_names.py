"""A name is the same after it was saved, read, written and read again."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from tests.inputs.files.helpers import read

HEADER = "agent,series,period,target_pct,low,high,actual"
# What a spreadsheet would run, names whose apostrophe is their own, and control characters.
AWKWARD = ["-1b", "'-1b", "''-1b", "=1+1", "+x", "@x", "a;=b", "a;'=b", "'s-Hertogenbosch", "a\t=b", "a\n-b"]


def agents(bandwatch, *arguments):
    """The periods that were scored, by agent."""
    rows = json.loads(bandwatch("score", *arguments, "--format", "json").stdout)
    return {row["agent"]: row["periods"] for row in rows}


def rows_named(names):
    rows = [(name, name, "2026-03-02", 90, 1, 9, 5) for name in names]
    return pd.DataFrame(rows, columns=HEADER.split(","))


def assert_no_formula(path):
    for separator in ",;\t":
        with open(path, newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert [cell for cell in cells if re.match(r'[\s"]*[=+@-]', cell)] == []


@pytest.mark.parametrize(
    ("name", "encoding"),
    [(name, encoding) for name in ("eu→us", "ÅÄÖ") for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    + [("ÅÄÖ", "cp1252"), ("€–™", "cp1252")],
)
@pytest.mark.parametrize("file", ["f.csv", "f.json"])
def test_a_name_is_read_as_it_was_saved(name, encoding, file):
    rows = rows_named([name])
    text = rows.to_csv(index=False) if file == "f.csv" else rows.to_json(orient="records", force_ascii=False)
    Path(file).write_bytes(text.encode(encoding))
    assert read(file).bands("agent series") == [(name, name)]


def test_a_named_encoding_leaves_utf8_alone(bandwatch):
    rows_named(["Омск"]).to_csv("old.csv", index=False, encoding="cp1251")
    rows_named(["eu→us"]).to_csv("new.csv", index=False)
    assert agents(bandwatch, "old.csv", "new.csv", "--encoding", "cp1251") == {"Омск": 1, "eu→us": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_settings_name_a_series_in_utf8(bandwatch, encoding):
    rows_named(["eu→us→ap"]).assign(agent="a").to_parquet("f.parquet")
    Path("bandwatch.toml").write_bytes(
        '[[series]]\nname="eu→us→ap"\nshortfall_cost=4\nidle_cost=3\n'.encode(encoding)
    )
    costs = json.loads(bandwatch("score", "f.parquet", "--show", "costs", "--format", "json").stdout)
    assert costs[0]["cost"] == 3 * (9 - 5)


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_settings_in_another_encoding_are_refused(bandwatch, encoding, line):
    Path("bandwatch.toml").write_bytes('[scoring]\nbaseline = "naïve"\n'.encode(encoding))
    assert f"bandwatch.toml: line {line} is not UTF-8" in bandwatch("show", status=2).stderr


@pytest.mark.parametrize("source", ["rows.csv", "rows.parquet"])
def test_corrected_bands_meet_their_actuals(bandwatch, source):
    names = [*AWKWARD, "\u202aeu"]
    rows = rows_named(names)
    rows.to_csv("rows.csv", index=False)
    rows.to_parquet("rows.parquet")
    rows[["series", "period", "actual"]].to_parquet("demand.parquet")
    bandwatch("correct", source, "--out", "corrected.csv")
    assert_no_formula("corrected.csv")
    assert agents(bandwatch, "corrected.csv", "demand.parquet") == dict.fromkeys(names, 1)


def test_printed_csv_reads_back_as_the_same_names(bandwatch):
    rows = rows_named(AWKWARD)
    rows.to_parquet("rows.parquet")
    rows.drop(columns="actual").assign(period="2026-03-01").to_parquet("bands.parquet")
    printed = bandwatch("score", "rows.parquet", "--format", "csv").stdout
    table = pd.read_csv(io.StringIO(printed))[["agent", "month", "periods"]]
    table.set_axis(["series", "period", "actual"], axis=1).to_csv("printed.csv", index=False)
    assert_no_formula("printed.csv")
    assert agents(bandwatch, "bands.parquet", "printed.csv") == dict.fromkeys(AWKWARD, 1)
