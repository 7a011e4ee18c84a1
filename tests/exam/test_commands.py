import json
from pathlib import Path

import pytest

from pipelines.exam.generator import CATEGORIES


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.fixture
def exam(bandwatch):
    bandwatch("exam", "generate", "--count", 22, "--seed", 5, "--out", "exam.jsonl")
    return lines("exam.jsonl")


def test_a_label_is_what_plain_python_makes_of_the_code_and_tests(bandwatch, exam):
    def passes(example):
        try:
            exec(example["code"] + example["tests"], {})
        except (AssertionError, ValueError):
            return False
        return True

    bandwatch("exam", "label", "exam.jsonl", "--out", "labels.jsonl")
    for example, labelled in zip(exam, lines("labels.jsonl"), strict=True):
        assert example.items() < labelled.items()
        assert labelled["passed"] == passes(example) == (labelled["failed_tests"] == 0)
        assert labelled["runtime_ms"] > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"code": "print('edited')"}, "line 3: this example is not as the generator made it"),
        ({"tests": "assert True"}, "line 3: this example is not as the generator made it"),
        ({"seed": 6}, "line 3: this example is not as the generator made it"),
        ({"generator_version": 99}, "line 3: generator version 99"),
        ({"spec": None}, "line 3: not an exam example (spec"),
    ],
)
def test_the_oracle_refuses_what_the_generator_did_not_make(bandwatch, exam, change, message):
    exam[2] |= change
    Path("exam.jsonl").write_text("\n".join(map(json.dumps, exam)))
    result = bandwatch("exam", "label", "exam.jsonl", "--out", "labels.jsonl", status=1)
    assert f"exam.jsonl, {message}" in result.stderr
    assert not Path("labels.jsonl").exists()


@pytest.mark.slow
def test_prompts_hold_the_test_splits_and_no_hint(bandwatch, labelled, labels_file):
    bandwatch("exam", "prompts", labels_file, "--out", "prompts.jsonl")
    asked = [example for example in labelled if example.split != "train"]
    for example, prompt in zip(asked, lines("prompts.jsonl"), strict=True):
        assert set(prompt) == {"id", "spec", "code", "tests", "prompt"}
        assert all(
            part in prompt["prompt"] for part in (example.id, example.spec, example.code, example.tests)
        )
    text = Path("prompts.jsonl").read_text()
    assert [
        hint for hint in [*CATEGORIES, *CATEGORIES.values(), "#", "correct", "passed"] if hint in text
    ] == []


def test_prompts_of_one_split(bandwatch, exam):
    bandwatch("exam", "prompts", "exam.jsonl", "--split", "train", "--out", "prompts.jsonl")
    assert [prompt["id"] for prompt in lines("prompts.jsonl")] == [
        e["id"] for e in exam if e["split"] == "train"
    ]


def test_prompts_do_not_overwrite_the_exam(bandwatch, exam):
    bandwatch("exam", "prompts", "exam.jsonl", "--out", "./exam.jsonl", status=2)
    assert lines("exam.jsonl") == exam


def test_scoring_an_unlabelled_exam_names_the_missing_step(bandwatch, exam):
    assert "bandwatch exam label" in bandwatch("exam", "score", "exam.jsonl", status=1).stderr


def test_an_empty_or_doubled_exam_is_refused(bandwatch, exam):
    Path("empty.jsonl").touch()
    Path("twice.jsonl").write_text(Path("exam.jsonl").read_text() * 2)
    assert "holds no examples" in bandwatch("exam", "label", "empty.jsonl", "--out", "x", status=1).stderr
    assert (
        "line 23: this example is on line 1"
        in bandwatch("exam", "label", "twice.jsonl", "--out", "x", status=1).stderr
    )
