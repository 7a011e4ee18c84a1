"""`bandwatch exam`: measure an agent's calibration on questions whose answers are known at once."""

from pathlib import Path

import click

from pipelines.cli import options
from pipelines.cli.printing.tables import print_table
from pipelines.cli.printing.terminal import progress_bar, say
from pipelines.common.errors import UsageError
from pipelines.exam import DEFAULT_COUNT, MAX_COUNT, TEST_SPLITS, TRAIN, generator, oracle
from pipelines.exam.leaderboard import MAIN_COLUMNS, score_files
from pipelines.exam.records import export_prompts, write_exam

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_COUNT, _SPLIT = click.IntRange(1, MAX_COUNT), click.Choice([TRAIN, *TEST_SPLITS])
_out_option = options.out("The JSON Lines file to write.")


@click.group()
def exam() -> None:
    """Test an agent's calibration on generated code.

    The agent reads a specification, an implementation and its tests, runs nothing, and gives the
    probability that the tests pass. The steps, in order: generate, label, prompts, score.
    """


@exam.command()
@click.option("--count", type=_COUNT, default=DEFAULT_COUNT, show_default=True, help="How many.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same file.")
@_out_option
def generate(count: int, seed: int, out: Path) -> None:
    """Write examples, half of them subtly wrong."""
    with progress_bar("Generating", count) as advance:
        examples = generator.generate(count, seed, advance)
    write_exam(out, examples)
    say(f"Examples written to {out}: {count:,}.")


@exam.command()
@click.argument("file", metavar="EXAM", type=_INPUT)
@_out_option
def label(file: Path, out: Path) -> None:
    """Run each example's tests and record what they did.

    Only examples that `generate` made, unchanged, are run.
    """
    examples = oracle.read_genuine(file)
    with progress_bar("Labelling", len(examples)) as advance:
        labelled = oracle.label(examples, advance)
    write_exam(out, labelled)
    passed = sum(example.passed for example in labelled)
    say(f"Labelled examples written to {out}: {len(labelled):,}, of which {passed:,} passed.")
    if stopped := sum(bool(example.stopped) for example in labelled):
        say(f"Stopped early, and so failed: {stopped:,}. See their `stopped` field.")


@exam.command()
@click.argument("file", metavar="EXAM", type=_INPUT)
@click.option("--split", type=_SPLIT, multiple=True, help="May be repeated. Default: all but train.")
@_out_option
def prompts(file: Path, split: tuple[str, ...], out: Path) -> None:
    """Write the questions for an agent, without the answers."""
    if out.exists() and out.samefile(file):
        raise UsageError(f"--out would overwrite the exam {file}. Name another file.")
    say(f"Prompts written to {out}: {export_prompts(file, out, split or TEST_SPLITS):,}.")


@exam.command()
@click.argument("labels", type=_INPUT)
@click.argument("answers", type=_INPUT, nargs=-1)
@options.output_format
def score(labels: Path, answers: tuple[Path, ...], output_format: str) -> None:
    """Rank agents and two baselines on each test split.

    LABELS is the file that `label` wrote. Each ANSWERS file is one agent, with lines such as
    {"id": "ex-…", "p_pass": 0.8}.
    """
    print_table(score_files(labels, answers), output_format, MAIN_COLUMNS)
