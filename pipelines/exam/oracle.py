"""Labels examples by running their tests, after checking that this generator made them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pipelines.common.errors import BandwatchError
from pipelines.exam.generator import VERSION, make_example
from pipelines.exam.records import Example, LabelledExample, read_exam
from pipelines.exam.sandbox import sandbox


def read_genuine(path: Path) -> list[Example]:
    """The file's examples, if every one equals what the generator makes from its seed and index."""
    examples = read_exam(path, Example)
    for line, example in examples.items():
        if example.generator_version != VERSION:
            cause = f"generator version {example.generator_version} made this example, and this is {VERSION}"
        elif example != make_example(example.seed, example.index):
            cause = "this example is not as the generator made it"
        else:
            continue
        raise BandwatchError(
            f"{path}, line {line}: {cause}, so nothing was run. "
            "Make the file again with `bandwatch exam generate`."
        )
    return list(examples.values())


def label(
    examples: Iterable[Example], advance: Callable[[int], None] = lambda _: None
) -> list[LabelledExample]:
    """Each example with what its tests did."""
    labelled = []
    with sandbox() as run:
        for example in examples:
            result = run(example.code, example.tests)
            labelled.append(LabelledExample(**example.model_dump(), **result.model_dump()))
            advance(1)
    return labelled
