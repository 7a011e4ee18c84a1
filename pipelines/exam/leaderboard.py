"""Reads agents' answers, and scores them on each test split beside the baselines."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipelines.common.errors import BandwatchError
from pipelines.exam import TEST_SPLITS
from pipelines.exam.baselines import Answers, baseline_answers
from pipelines.exam.records import LabelledExample, read_exam, read_objects
from scoring.probabilities.scores import SCORECARD_KEYS, probability_scorecard
from scoring.schema.columns import COLUMNS, COUNT, NUMBER, TEXT

_COLUMNS = {"split": TEXT, "rank": COUNT, "agent": TEXT, "rank_brier": NUMBER, "missing": COUNT} | {
    name: COLUMNS["probabilities"][name] for name in SCORECARD_KEYS
}
# What fits a terminal, or the UI.
MAIN_COLUMNS = ["split", "rank", "agent", "rank_brier", "verdict", "events", "missing", "ece"]
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"  # as text, so that "0.8" is one and true is not


def score_files(labels: Path, answers: Sequence[Path]) -> pd.DataFrame:
    """The leaderboard. Each file of answers is an agent, named by its stem, or its path if that is shared."""
    examples = list(read_exam(labels, LabelledExample).values())
    if not any(example.split in TEST_SPLITS for example in examples):
        raise BandwatchError(f"{labels} holds only training examples. Give the whole labelled exam.")
    ids, stems = {example.id for example in examples}, Counter(path.stem for path in set(answers))
    agents = {path.stem if stems[path.stem] == 1 else str(path): read_answers(path, ids) for path in answers}
    return leaderboard(examples, baseline_answers(examples) | agents)


def read_answers(path: Path, ids: Collection[str]) -> Answers:
    """The answers to the examples `ids`. A `p_pass` of null is no answer; any bad line refuses the file."""
    answers: Answers = {}
    lines: dict[str, int] = {}
    for line, fields in read_objects(path):
        example, given = str(fields.get("id")).strip().lower(), fields.get("p_pass")
        if lacking := [key for key in ("id", "p_pass") if key not in fields]:
            problem = f'there is no "{lacking[0]}". Write each answer as {{"id": "ex-…", "p_pass": 0.8}}.'
        elif example not in ids:
            problem = f"this exam has no id {json.dumps(example):.40}. Are these answers to another exam?"
        elif given is None:
            continue
        elif not re.fullmatch(_NUMBER, text := str(given).strip()) or not 0 <= (p_pass := float(text)) <= 1:
            problem = f"p_pass is {json.dumps(given):.40}. Give a number from 0 to 1, or null for no answer."
        elif answers.setdefault(example, p_pass) != p_pass:
            problem = f"{example} has another answer on line {lines[example]}. Keep one."
        else:
            lines.setdefault(example, line)
            continue
        raise BandwatchError(f"{path}, line {line}: {problem}")
    return answers


def leaderboard(examples: Sequence[LabelledExample], agents: dict[str, Answers]) -> pd.DataFrame:
    """A row per test split and agent, best first.

    The metrics cover the examples that were answered. `rank_brier` covers all, with 0.5 for a missing
    answer, so that skipping the hard ones gains nothing. An agent that answered none of a split has no rank.
    """
    rows = [
        {"split": split, "agent": agent, **_score(asked, answers)}
        for split in TEST_SPLITS
        if (asked := [example for example in examples if example.split == split])
        for agent, answers in agents.items()
    ]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    table["rank"] = table.groupby("split")["rank_brier"].rank(method="min").astype(COUNT)
    table["order"] = table["split"].map(TEST_SPLITS.index)
    return table.sort_values(["order", "rank", "agent"], ignore_index=True).drop(columns="order")


def _score(asked: list[LabelledExample], answers: Answers) -> dict[str, Any]:
    passed = np.array([example.passed for example in asked], dtype=float)
    p_pass = np.array([answers.get(example.id, 0.5) for example in asked])
    answered = np.array([example.id in answers for example in asked])
    return {
        "rank_brier": probability_scorecard(p_pass, passed)["brier"] if answered.any() else None,
        "missing": int((~answered).sum()),
        **probability_scorecard(p_pass[answered], passed[answered]),
    }
