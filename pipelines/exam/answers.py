"""Reads agents' answers: a file per agent, an object with `id` and `p_pass` per line."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipelines.common.errors import BandwatchError
from pipelines.exam.json_lines import read_objects

# p_pass by example id.
Answers = dict[str, float]
_PROBLEMS_SHOWN = 5


def read_agents(paths: Sequence[Path], ids: Collection[str]) -> dict[str, Answers]:
    """Each file's answers under its agent's name: the file's stem, or its path where stems are shared."""
    files = list(dict.fromkeys(paths))
    stems = Counter(path.stem for path in files)
    return {path.stem if stems[path.stem] == 1 else str(path): read_answers(path, ids) for path in files}


def read_answers(path: Path, ids: Collection[str]) -> Answers:
    """The answers to the examples `ids`. A `p_pass` of null is no answer; any bad line refuses the file."""
    answers: Answers = {}
    first_lines: dict[str, int] = {}
    problems = []
    for line, fields in read_objects(path):
        try:
            example, p_pass = _read_answer(fields, ids)
            if p_pass is None:
                continue
            first = first_lines.setdefault(example, line)
            if answers.setdefault(example, p_pass) != p_pass:
                raise ValueError(f"{example} has another answer on line {first}. Keep one.")
        except ValueError as error:
            problems.append(f"{path}, line {line}: {error}")
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [f"… and {len(problems) - _PROBLEMS_SHOWN:,} more."]
    if problems:
        raise BandwatchError("\n".join(problems))
    return answers


def _read_answer(fields: dict[str, Any], ids: Collection[str]) -> tuple[str, float | None]:
    for key in ("id", "p_pass"):
        if key not in fields:
            raise ValueError(f'there is no "{key}". Write each answer as {{"id": "ex-…", "p_pass": 0.8}}.')
    example, given = str(fields["id"]).strip().lower(), fields["p_pass"]
    if example not in ids:
        raise ValueError(f"this exam has no id {_quoted(fields['id'])}. Are these answers to another exam?")
    if given is None:
        return example, None
    # By way of text, so that "0.8" is read and true is not.
    with suppress(ValueError):
        if 0 <= (p_pass := float(str(given))) <= 1:
            return example, p_pass
    raise ValueError(f"p_pass is {_quoted(given)}. Give a number from 0 to 1, or null for no answer.")


def _quoted(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 40 else text[:40] + "…"
