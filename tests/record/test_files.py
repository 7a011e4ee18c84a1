"""No command loses an input, or gives a verdict on a guess about one."""

from pathlib import Path

import pytest

from tests.formats.helpers import write

ROWS = "agent,series,period,target_pct,low,high,actual\na,web,2026-03-02,90,1,9,5\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("correct in --out in/rows.csv", "would overwrite"),
        ("score in --report in/rows.csv", "would overwrite"),
        ("correct in --out in/v2/corrected.csv", "would replace the originals"),
    ],
)
def test_an_output_never_replaces_what_a_folder_holds(bandwatch, arguments, message):
    rows = write("in/rows.csv", ROWS)
    assert message in bandwatch(*arguments.split(), status=2).stderr
    assert (list(Path("in").iterdir()), rows.read_text()) == ([rows], ROWS)
    bandwatch("score", "in", "--report", "in/report.html")
