"""The lines of an exam file, before and after labelling."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from pipelines.common.errors import BandwatchError
from pipelines.exam.json_lines import read_objects, write_objects
from pipelines.exam.splits import Split


class Example(BaseModel):
    id: str
    template_id: str
    # A correct example names the fault that it is the control for.
    fault_family: str
    fault_category: str
    spec: str
    code: str
    # Each top-level statement is one test.
    tests: str
    declared_correct: bool
    split: Split
    # These three are enough to make the example again.
    generator_version: int
    seed: int
    index: int


class Label(BaseModel):
    """What the tests did."""

    passed: bool
    # Tests that a stopped example never reached count as failed.
    failed_tests: int
    runtime_ms: float
    stopped: Literal["time", "memory", "network", "crash"] | None


class LabelledExample(Label, Example):
    pass


Record = TypeVar("Record", bound=Example)


def read_exam(path: Path, kind: type[Record]) -> dict[int, Record]:
    """The examples of a file, by line number."""
    examples: dict[int, Record] = {}
    lines: dict[str, int] = {}
    for line, fields in read_objects(path):
        try:
            example = examples[line] = kind.model_validate(fields)
        except ValidationError as error:
            raise BandwatchError(f"{path}, line {line}: {_explain(error)}") from None
        if (first := lines.setdefault(example.id, line)) != line:
            raise BandwatchError(f"{path}, line {line}: this example is on line {first} too. Remove one.")
    if not examples:
        raise BandwatchError(f"{path} holds no examples. Make some with `bandwatch exam generate`.")
    return examples


def write_exam(path: Path, examples: Iterable[Example]) -> None:
    write_objects(path, (example.model_dump() for example in examples))


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    field = problem["loc"][0]
    if field in Label.model_fields and problem["type"] == "missing":
        return "this example has no label. Give the file that `bandwatch exam label` wrote."
    return (
        f"not an exam example ({field}: {problem['msg'].lower()}). "
        "Give a file that `bandwatch exam generate` or `bandwatch exam label` wrote."
    )
