import json

import pytest

from pipelines.exam.generator import generate
from pipelines.exam.records import write_objects
from pipelines.orchestration.assembly import build_definitions
from pipelines.settings.model import Settings

pytestmark = pytest.mark.slow


def run_exam(settings):
    config = {"ops": {"exam_examples": {"config": {"count": 44, "seed": 9}}}}
    return (
        build_definitions(settings).resolve_job_def("exam").execute_in_process(config, raise_on_error=False)
    )


def test_the_job_makes_the_exam_and_scores_the_answers_folder():
    settings = Settings()
    folder = settings.state_folder / "exam"
    answers = [{"id": e.id, "p_pass": 0.7} for e in generate(44, seed=9) if e.split == "held_out_family"]
    write_objects(folder / "answers" / "mine.jsonl", answers[:5])

    result = run_exam(settings)

    assert result.success
    assert result.asset_materializations_for_node("exam_labels")[0].metadata["dagster/row_count"].value == 44
    assert (folder / "prompts.jsonl").stat().st_size
    shown = result.asset_materializations_for_node("exam_leaderboard")[0].metadata["leaderboard"].records
    stored = [json.loads(line) for line in (folder / "leaderboard.jsonl").read_text().splitlines()]
    mine = {row["split"]: (row["events"], row["missing"]) for row in stored if row["agent"] == "mine"}
    assert (mine["held_out_family"], mine["held_out_template"]) == ((5, 3), (0, 8))
    results = {row.data["split"]: row.data["result"] for row in shown if row.data["agent"].endswith("mine")}
    assert results["held out family"].endswith("5 of 8 answered")
    assert results["held out template"].endswith("0 of 8 answered")


def test_answers_to_another_exam_fail_the_leaderboard_alone():
    settings = Settings()
    write_objects(settings.state_folder / "exam/answers/old.jsonl", [{"id": "ex-0", "p_pass": 0.5}])
    (failure,) = run_exam(settings).get_step_failure_events()
    assert failure.step_key == "exam_leaderboard"
    assert "old.jsonl, line 1: this exam has no id" in failure.event_specific_data.error.message
