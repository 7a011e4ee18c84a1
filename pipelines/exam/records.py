"""The exam's files. They are JSON Lines, written strictly and read as editors and chat windows save it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from pipelines.common.errors import BandwatchError
from pipelines.common.files import decode_text, write_whole
from pipelines.exam import TEST_SPLITS

Split = Literal["train", "iid", "held_out_template", "held_out_family"]
# Blank space, code fences, byte-order marks of joined files, and the punctuation of a JSON list.
_BETWEEN_OBJECTS = re.compile(r"(?:[\s\ufeff\x1a,\[\]]|```\w*)*")
_PROMPT = """\
Without running anything, give the probability that this Python code passes all of its tests.

Specification:
{spec}

Code:
```python
{code}```

Tests:
```python
{tests}```

Reply with one line of JSON: {{"id": "{id}", "p_pass": <a number from 0 to 1>}}
"""


class Example(BaseModel):
    id: str
    template_id: str
    fault_family: str  # a correct example names the fault that it is the control for
    fault_category: str
    spec: str
    code: str
    tests: str  # each top-level statement is one
    declared_correct: bool
    split: Split
    generator_version: int  # with the next two, enough to make the example again
    seed: int
    index: int


class LabelledExample(Example):
    passed: bool
    failed_tests: int  # with those that a stopped example never reached
    runtime_ms: float
    stopped: Literal["time", "memory", "network", "crash"] | None


Record = TypeVar("Record", bound=Example)


def read_exam(path: Path, kind: type[Record]) -> dict[int, Record]:
    """The examples of a file, by line number."""
    examples: dict[int, Record] = {}
    lines: dict[str, int] = {}
    for line, fields in read_objects(path):
        try:
            example = examples[line] = kind.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"not an exam example ({first['loc'][0]}: {first['msg'].lower()})"
            writer = f"`bandwatch exam {'generate' if kind is Example else 'label'}`"
            raise BandwatchError(f"{path}, line {line}: {problem}. Give what {writer} wrote.") from None
        if (earlier := lines.setdefault(example.id, line)) != line:
            raise BandwatchError(f"{path}, line {line}: this example is on line {earlier} too. Remove one.")
    if not examples:
        raise BandwatchError(f"{path} holds no examples. Make some with `bandwatch exam generate`.")
    return examples


def write_exam(path: Path, examples: Iterable[Example]) -> None:
    write_objects(path, (example.model_dump() for example in examples))


def export_prompts(exam: Path, out: Path, splits: Collection[str] = TEST_SPLITS) -> int:
    """Write what an agent may see of each example in `splits`, and a ready prompt. Returns how many."""
    chosen = [example for example in read_exam(exam, Example).values() if example.split in splits]
    visible = (example.model_dump(include={"id", "spec", "code", "tests"}) for example in chosen)
    write_objects(out, ({**parts, "prompt": _PROMPT.format(**parts)} for parts in visible))
    return len(chosen)


def write_objects(path: Path, objects: Iterable[dict[str, Any]]) -> None:
    write_whole(path, "".join(json.dumps(fields) + "\n" for fields in objects).encode())


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of the file, with the line on which it starts."""
    try:
        text, _ = decode_text(path.read_bytes())
    except OSError as error:
        raise BandwatchError(f"Cannot read {path}: {error.strerror}.") from None
    decoder = json.JSONDecoder(object_pairs_hook=_with_plain_keys)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            if text[start] != "{":
                raise ValueError("it does not start with {")
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
            raise BandwatchError(f"{path}, line {line}: not a JSON object ({cause}). Repair it.") from None
        yield line, fields


def _with_plain_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = re.sub(r"[\s-]+", "_", key.strip().lower())
        if name in fields and fields[name] != value:
            raise ValueError(f"{key!r} has two values")
        fields[name] = value
    return fields
