"""Several files, folders, and the options that describe them."""

import subprocess
import sys

import click
import pytest

from pipelines.common.errors import BandwatchError, UsageError
from tests.inputs.files.helpers import SAMPLES, read, write

BANDS = "agent,series,period,target_pct,low,high"


def test_a_later_file_replaces_rows_of_the_same_key():
    write("a.csv", f"{BANDS}\nx,s,2026-03-02,80,1,2\nx,s,2026-03-02,80,1,2\nx,s,2026-03-02,90,0,9\n")
    write("b.csv", f"{BANDS},below_pct\nx,s,2026-03-02,80,3,4,10\nx,s,2026-03-02,80,,7,0\n")
    frames = read("a.csv", "b.csv")
    assert frames.bands("high") == [(4,), (7,), (9,)]
    assert "replaced. Bands: 2." in frames.said
    assert read("a.csv", "b.csv", "a.csv").bands("high") == [(2,), (2,), (7,), (9,)]


def test_actuals_beside_bands_collapse_only_when_they_agree():
    rows = "".join(
        f"{agent},s,2026-03-02,80,1,2,{actual}\n" for agent, actual in zip("abcd", [5, 5, 6, ""], strict=True)
    )
    frames = read(write("f.csv", f"{BANDS},actual\n{rows}"))
    assert frames.actuals() == [("s", "2026-03-02", 5), ("s", "2026-03-02", 6)]


def test_an_actual_that_is_not_known_yet_erases_none():
    write("demand.csv", "series,period,actual\ns,2026-03-02,5\n")
    write("bands.csv", f"{BANDS},actual\nx,s,2026-03-02,80,1,2,\n")
    assert read("demand.csv", "bands.csv").actuals() == [("s", "2026-03-02", 5)]


def test_doubtful_values_are_kept_as_given():
    write("f.csv", f"{BANDS}\n,s,2026-03-02,0.9,9,1\nx,,2026-03-02,,,\n")
    kept = read("f.csv").bands("agent series target_pct low high")
    assert kept == [("x", None, None, None, None), (None, "s", 0.9, 9, 1)]


def test_options_supply_only_what_a_file_lacks_and_say_so():
    write("f.csv", "agent,period,high,issued\nx,2026-03-02,9,2026-03-01\n")
    frames = read("f.csv", "--agent", "y", "--series", "s", "--target-pct", "99", "--below-pct", "0")
    assert frames.bands("agent series target_pct below_pct low high") == [("x", "s", 99, 0, None, 9)]
    assert frames.said.splitlines() == [
        "Read f.csv as canonical (CSV, times in UTC; not used: 'issued'). Bands: 1.",
        "--agent changed nothing: it only supplies what a file lacks.",
    ]


def test_a_map_applies_to_the_files_that_have_its_column():
    write("bands.csv", "When,Day-ahead P10,Day-ahead P90,low\n2026-03-02,1,2,99\n")
    write("demand.csv", "period,Load\n2026-03-02,5\n")
    maps = ["period=when", "low=Day-ahead P10", "high=Day-ahead P90", "actual=Load"]
    frames = read(".", "--agent=a", "--series=s", "--target-pct=80", *(f"--map={each}" for each in maps))
    assert frames.bands("low high") == [(1, 2)]
    assert frames.actuals() == [("s", "2026-03-02", 5)]


def test_a_map_picks_one_band_of_many():
    frames = read(
        SAMPLES / "autogluon.csv", "--agent=a", "--map=low=0.1", "--map=high=0.7", "--target-pct=60"
    )
    assert frames.bands("target_pct low high") == [(60, 10, 18), (60, 11, 19)]


def test_where_takes_any_value_of_one_column_and_all_columns():
    rows = (
        "a,2026-03-02,1,eu\nb,2026-03-02,2,eu\nc,2026-03-02,bad,eu\na,2026-03-02,4,us\nb,2026-03-03,bad,us\n"
    )
    write("f.csv", f"series,period,actual,region\n{rows}")
    frames = read("f.csv", "--where=series=a", "--where=Series=b", "--where=region=eu")
    assert [row[2] for row in frames.actuals()] == [1, 2]
    with pytest.raises(BandwatchError, match="line 6"):
        read("f.csv", "--where=region=us")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--map=lo=low", "'lo' is not one of agent"),
        ("--map=point=pont", "no column 'pont'. Did you mean 'point'"),
        ("--where=serie=06", "no column 'serie'. Did you mean 'series'"),
        ("--where=series=6", "no row has series '6'. The values are '06', 'NA' and 'web api'"),
        ("--where=series", "as COLUMN=VALUE"),
        ("--target-pct=0.9", "For 90%, write 90"),
        ("--below-pct=nan", "not a percentage"),
        ("--agent= ", "empty"),
        ("--encoding=base64", "not an encoding"),
        ("absent.csv", "absent.csv does not exist"),
    ],
)
def test_a_wrong_option_is_explained(option, message):
    with pytest.raises((UsageError, click.BadParameter), match=message):
        read(SAMPLES / "canonical.csv", option)


def test_a_folder_passes_over_other_files_but_not_broken_ones():
    for name, actual in [("2.csv", 2), ("1.csv", 1), (".hidden/3.csv", 3), ("~$4.csv", 4)]:
        write(f"in/{name}", f"series,period,actual\ns,2026-03-02,{actual}\n")
    write("in/regions.csv", "name,population\nx,5\n")
    frames = read("in")
    assert frames.actuals() == [("s", "2026-03-02", 2)]
    assert "Read 2 tables in in as canonical" in frames.said
    assert "in/regions.csv is passed over" in frames.said
    with pytest.raises(BandwatchError, match=r"columns are 'name' and 'population'\.\n.*--map"):
        read("in/regions.csv")
    write("in/5.csv", "series,actual\ns,5\n")
    with pytest.raises(UsageError, match="--map period=COLUMN"):
        read("in")


@pytest.mark.slow
def test_reading_imports_neither_dagster_nor_sql():
    code = "import sys, pipelines.inputs.files.reader; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pyarrow" in modules
    assert not {"dagster", "sqlalchemy", "openpyxl"} & set(modules)
