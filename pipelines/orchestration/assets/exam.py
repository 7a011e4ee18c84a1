"""The exam as assets. They share files under the state folder, and have a job of their own."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from pipelines.common.records import records
from pipelines.exam import DEFAULT_COUNT, MAX_COUNT, oracle
from pipelines.exam.generator import VERSION, generate
from pipelines.exam.records import export_prompts, write_exam, write_objects
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.tables import exam_table
from pipelines.settings.model import STATE_FOLDER

EXAM = "exam"


class ExamConfig(dg.Config):
    count: int = Field(default=DEFAULT_COUNT, ge=1, le=MAX_COUNT, description="How many examples.")
    seed: int = Field(default=0, description="The same seed gives the same examples.")


def exam_definitions(names: Namespace) -> dg.Definitions:
    """The asset group and the job, both named `exam`."""
    folder = names.settings.state_folder / EXAM
    examples_file, labels_file = folder / "examples.jsonl", folder / "labels.jsonl"

    @dg.asset(**names.asset("exam_examples", EXAM))
    def exam_examples(config: ExamConfig) -> dg.MaterializeResult:
        """One line per example: a specification, an implementation that may be wrong, and its tests."""
        with clean_failures():
            write_exam(examples_file, generate(config.count, config.seed))
        return _written(examples_file, config.count, seed=config.seed, generator_version=VERSION)

    @dg.asset(**names.asset("exam_labels", EXAM, ["exam_examples"]))
    def exam_labels() -> dg.MaterializeResult:
        """One line per example, with what its tests did in a limited process."""
        with clean_failures():
            labelled = oracle.label(oracle.read_genuine(examples_file))
            write_exam(labels_file, labelled)
        return _written(
            labels_file,
            len(labelled),
            passed=sum(example.passed for example in labelled),
            faults_that_passed=sum(example.passed and not example.declared_correct for example in labelled),
            stopped=sum(bool(example.stopped) for example in labelled),
        )

    @dg.asset(**names.asset("exam_prompts", EXAM, ["exam_examples"]))
    def exam_prompts() -> dg.MaterializeResult:
        """One line per example of the test splits, with nothing that gives the answer away."""
        prompts_file = folder / "prompts.jsonl"
        with clean_failures():
            return _written(prompts_file, export_prompts(examples_file, prompts_file))

    @dg.asset(**names.asset("exam_leaderboard", EXAM, ["exam_labels"]))
    def exam_leaderboard() -> dg.MaterializeResult:
        """One row per test split and agent: two baselines, and each `.jsonl` file in the answers folder."""
        # Its baselines need SciPy's optimiser, which is slow to import.
        from pipelines.exam.leaderboard import score_files

        answers_folder, leaderboard_file = folder / "answers", folder / "leaderboard.jsonl"
        with clean_failures():
            rows = records(score_files(labels_file, sorted(answers_folder.glob("[!.]*.jsonl"))))
            write_objects(leaderboard_file, rows)
        # From the settings' folder on: a whole path would stretch the table beyond the page's edge.
        beside = next(parent for parent in folder.parents if parent.name == STATE_FOLDER).parent
        answers = dg.MetadataValue.path(answers_folder.relative_to(beside))
        return _written(
            leaderboard_file.relative_to(beside), len(rows), **exam_table(rows), answers_folder=answers
        )

    assets = [exam_examples, exam_labels, exam_prompts, exam_leaderboard]
    job = dg.define_asset_job(
        names.name(EXAM),
        assets,
        description="Generates and labels the calibration exam, and scores the agents' answers.",
        # The steps share local files, whatever executor the monthly job has.
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(assets=assets, jobs=[job])


def _written(path: Path, rows: int, **details: int | dg.MetadataValue) -> dg.MaterializeResult:
    return dg.MaterializeResult(
        metadata={**details, "path": dg.MetadataValue.path(path), "dagster/row_count": rows}
    )
