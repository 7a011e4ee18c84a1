import csv
import io
import json
import sys

import pandas as pd

from pipelines.cli.printing.tables import print_results, print_table
from tests.scoring.made_up_bands import daily, score

NAMES = ["=1+1", " @SUM(A1)", "-2+3", "a;=cmd()", "\x1b[2Jred\x9b", "[bold]代理", "two\nlines"]
FRAME = pd.DataFrame({"agent": NAMES, "gap": [-0.5, None, 1, 2, 3, 4, 5]})


def printed(capsysbinary, output_format, frame=FRAME):
    print_table(frame, output_format)
    return capsysbinary.readouterr().out.decode()


def test_json_keeps_names_exactly_and_has_null_for_what_is_undefined(capsysbinary):
    text = printed(capsysbinary, "json")
    assert [row["agent"] for row in json.loads(text)] == NAMES
    assert json.loads(text)[1]["gap"] is None
    assert not {"\x1b", "\x9b"} & set(text)
    assert json.loads(printed(capsysbinary, "json", FRAME[:0])) == []


def test_times_are_iso_and_may_be_missing(capsysbinary):
    frame = pd.DataFrame({"at": pd.to_datetime(["2026-03-01 09:30Z", None])})
    assert json.loads(printed(capsysbinary, "json", frame)) == [
        {"at": "2026-03-01T09:30:00+00:00"},
        {"at": None},
    ]


def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(capsysbinary):
    rows = list(csv.reader(io.StringIO(printed(capsysbinary, "csv"))))
    assert rows[1:5] == [["'=1+1", "-0.5"], ["' @SUM(A1)", ""], ["'-2+3", "1.0"], ["a;'=cmd()", "2.0"]]


def test_a_table_spells_out_control_characters_and_aligns_wide_ones(capsysbinary):
    lines = printed(capsysbinary, "table").splitlines()
    assert lines[-3:] == [r"\x1b[2Jred\x9b     3", "[bold]代理         4", r"two\nlines         5"]


def test_a_narrow_terminal_keeps_the_verdict_and_says_what_it_left_out(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    print_results("scorecards", score(daily([5, 50, 50]))["scorecards"], "table")
    table, note = capsys.readouterr()
    assert max(map(len, table.splitlines())) <= 80
    assert "overconfident" in table
    assert "Widen the terminal to see under_provisioned" in note


def test_on_a_terminal_prose_wraps_and_no_figure_is_cut(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    frame = pd.DataFrame({"agent": [":smile:"], "count": [123456789], "note": ["word " * 11 + "end"]})
    for columns, lines in {50: 2, 10: 1}.items():
        monkeypatch.setenv("COLUMNS", str(columns))
        print_table(frame, "table")
        body = capsys.readouterr().out.splitlines()[2:]
        assert len(body) == lines
        assert " ".join(body).split() == [":smile:", "123456789", *["word"] * 11, "end"]


def test_a_gaps_edges_are_shown_to_the_minute_and_the_watchs_day_as_it_is(capsys):
    print_results("gaps", pd.DataFrame({"since": pd.to_datetime(["2026-03-01 09:30:15Z"])}), "table")
    print_results("watch", pd.DataFrame({"as_of": ["2026-03-20"], "since": ["2026-03-01"]}), "table")
    assert capsys.readouterr().out.splitlines()[2::3] == ["2026-03-01 09:30", "2026-03-20"]
