from pathlib import Path

import pytest

from pipelines.common.errors import BandwatchError
from pipelines.exam.leaderboard import read_answers, score_files

IDS = {"ex-a", "ex-b", "ex-c"}
FIRST, SECOND = '{"id": "ex-a", "p_pass": 0.25}', '{"id": "ex-b", "p_pass": 1}'
CLEAN = f"{FIRST}\n{SECOND}\n"


def read(content):
    Path("agent.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_answers(Path("agent.jsonl"), IDS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n  \r\n"),
        CLEAN.replace("}", ', "note": "déjà vu"}').encode("cp1252"),
        CLEAN.replace("0.25", '"0.25"').replace("p_pass", "P_Pass"),
        CLEAN.replace("0.25", '"+0.25"'),
        f"```json\n{CLEAN}```",
        f"[{FIRST},\n{SECOND}]".replace(", ", ",\n  "),
        CLEAN + FIRST,
        CLEAN + '{"id": "ex-c", "p_pass": null}',
    ],
)
def test_however_the_file_was_saved(content):
    assert read(content) == {"ex-a": 0.25, "ex-b": 1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "ex-b", "p_pass": 80}', "p_pass is 80. Give a number from 0 to 1"),
        ('{"id": "ex-b", "p_pass": -0.1}', "p_pass is -0.1"),
        pytest.param('{"id": "ex-b", "p_pass": ' + "9" * 400 + "}", "p_pass is 999", id="over any float"),
        ('{"id": "ex-b", "p_pass": NaN}', "p_pass is NaN"),
        ('{"id": "ex-b", "p_pass": true}', "p_pass is true"),
        ('{"id": "ex-b", "p": 0.5}', 'there is no "p_pass"'),
        ('{"id": "ex-z", "p_pass": 0.5}', 'this exam has no id "ex-z"'),
        ('{"id": "ex-a", "p_pass": 0.5}', "ex-a has another answer on line 1"),
        ('{"id": "ex-b", "p_pass": 0.5, "p_pass": 0.6}', "not a JSON object ('p_pass' has two values)"),
        ('{"id": "ex-b", "p_pa', "not a JSON object"),
        ("ex-b,0.5", "not a JSON object"),
    ],
)
def test_a_bad_line_is_named(line, message):
    with pytest.raises(BandwatchError) as error:
        read(f"{FIRST}\r\n\r\n{line}\r\n")
    assert str(error.value).startswith(f"agent.jsonl, line 3: {message}")


def test_files_of_the_same_name_stay_two_agents(labels_file):
    paths = [Path("one/answers.jsonl"), Path("two/answers.jsonl"), Path("two/third.jsonl")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    agents = {name for name in score_files(labels_file, paths)["agent"] if not name.startswith("baseline/")}
    assert agents == {"one/answers.jsonl", "two/answers.jsonl", "third"}
