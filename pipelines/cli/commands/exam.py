"""`bandwatch exam`: measure an agent's calibration on questions whose answers are known at once."""

from pathlib import Path

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import progress_bar, say
from pipelines.common.errors import UsageError
from pipelines.exam import DEFAULT_COUNT, MAX_COUNT
from pipelines.exam.splits import TEST_SPLITS, TRAIN

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_out_option = options.out("The JSON Lines file to write.")


@click.group("exam")
def command() -> None:
    """Test an agent's calibration on generated code.

    The agent reads a specification, an implementation and its tests, runs nothing, and gives the
    probability that the tests pass. The steps, in order: generate, label, prompts, score.
    """


@command.command()
@click.option(
    "--count", type=click.IntRange(1, MAX_COUNT), default=DEFAULT_COUNT, show_default=True, help="How many."
)
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same file.")
@_out_option
def generate(count: int, seed: int, out: Path) -> None:
    """Write examples, half of them subtly wrong."""
    from pipelines.exam.generator import generate
    from pipelines.exam.records import write_exam

    with progress_bar("Generating", count) as advance:
        examples = generate(count, seed, advance)
    write_exam(out, examples)
    say(f"Examples written to {out}: {count:,}.")


@command.command()
@click.argument("exam", type=_INPUT)
@_out_option
def label(exam: Path, out: Path) -> None:
    """Run each example's tests and record what they did.

    Only examples that `generate` made, unchanged, are run.
    """
    from pipelines.exam import oracle
    from pipelines.exam.records import write_exam

    examples = oracle.read_genuine(exam)
    with progress_bar("Labelling", len(examples)) as advance:
        labelled = oracle.label(examples, advance)
    write_exam(out, labelled)
    passed = sum(example.passed for example in labelled)
    say(f"Labelled examples written to {out}: {len(labelled):,}, of which {passed:,} passed.")
    if stopped := sum(bool(example.stopped) for example in labelled):
        say(f"Stopped early, and so failed: {stopped:,}. See their `stopped` field.")


@command.command()
@click.argument("exam", type=_INPUT)
@click.option(
    "--split",
    "splits",
    type=click.Choice([TRAIN, *TEST_SPLITS]),
    multiple=True,
    default=TEST_SPLITS,
    help="May be repeated. Default: all but train.",
)
@_out_option
def prompts(exam: Path, splits: tuple[str, ...], out: Path) -> None:
    """Write the questions for an agent, without the answers."""
    from pipelines.exam.prompts import export_prompts

    if out.exists() and out.samefile(exam):
        raise UsageError(f"--out would overwrite the exam {exam}. Name another file.")
    say(f"Prompts written to {out}: {export_prompts(exam, out, splits):,}.")


@command.command()
@click.argument("labels", type=_INPUT)
@click.argument("answers", type=_INPUT, nargs=-1)
@options.output_format
def score(labels: Path, answers: tuple[Path, ...], output_format: str) -> None:
    """Rank agents and two baselines on each test split.

    LABELS is the file that `label` wrote. Each ANSWERS file is one agent, with lines such as
    {"id": "ex-…", "p_pass": 0.8}.
    """
    from pipelines.cli.printing.formats import print_table
    from pipelines.exam.leaderboard import MAIN_COLUMNS, score_files

    print_table(score_files(labels, answers), output_format, MAIN_COLUMNS)
