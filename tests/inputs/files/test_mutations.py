"""Whatever is done to a sample, reading it ends in rows or in one clear message."""

import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipelines.common.errors import BandwatchError
from scoring.schema.conversion import source_table
from scoring.schema.sources import SOURCES
from tests.inputs.files.helpers import SAMPLES, read, write

FILES = sorted(
    path for folder in (SAMPLES, SAMPLES.with_name("cases")) for path in folder.rglob("*.*") if path.is_file()
)
OPTIONS = [
    *("", "--map series=service", "--map period=dtm", "--horizon-unit months", "--issued-at 2026-03-03"),
    *("--map actual=Close", "--decimal comma", "--ignore location", "--map actual=low+high"),
]
CELLS = [
    *(
        b"",
        b'"',
        b"\0",
        b"\xff",
        b"\n",
        b"[",
        b"{}",
        b"[[1]]",
        b"null",
        b"-1",
        b"0",
        b"0.5",
        b"1e999",
        b"nan",
    ),
    *(b"9999-12-31", b"2026-W99", b"03/04/26", b"q50", b"lower", b"period", b"actual", b"series", b"agent"),
    *(
        b"quantile",
        b"value",
        b"horizon",
        b"history",
        b"outcome",
        b"event",
        b"M-lo-80",
        b"99%",
        b"[1]",
        b"2Gi",
        b"sd",
        b"fold",
        "é٣".encode(),
    ),
]


@st.composite
def mutated_files(draw):
    path = draw(st.sampled_from(FILES))
    rows = [line.split(b",") for line in path.read_bytes().split(b"\n")]
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(rows) - 1))
        place, cell = draw(st.integers(0, len(rows[at]) - 1)), draw(st.sampled_from(CELLS))
        match draw(st.sampled_from(["cell", "column", "new column", "no column", "repeat", "no row", "cut"])):
            case "cell":
                rows[at][place] = cell
            case "column":
                rows[1:] = [[*row[:place], cell, *row[place + 1 :]] if row[1:] else row for row in rows[1:]]
            case "new column":
                rows = [
                    [*row, row[place % len(row)] if n else cell] if row[1:] else row
                    for n, row in enumerate(rows)
                ]
            case "no column":
                rows = [row[:place] + row[place + 1 :] or [b""] for row in rows]
            case "repeat":
                rows.insert(at, list(rows[at]))
            case "no row":
                rows = rows[:at] + rows[at + 1 :] or [[b""]]
            case "cut":
                rows = rows[: at + 1]
    return path.name, b"\n".join(map(b",".join, rows))


@pytest.mark.slow
@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(mutated_files(), st.sampled_from(OPTIONS))
def test_a_mutated_sample_gives_rows_or_one_message(file, option):
    path = write(*file)
    try:
        frames = read(path, "--agent=a", "--series=web", "--target-pct=80", *shlex.split(option))
    except BandwatchError as error:
        message = str(error)
        assert path.name in message or message.startswith(("--", "The files hold"))
        assert len(message) < 700
        return
    for name in frames.keys() & SOURCES:
        table = source_table(SOURCES[name], frames[name], "UTC")
        assert len(table) and not ("period" in table.column_names and table["period"].null_count)
