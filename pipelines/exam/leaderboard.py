"""Scores agents' answers on each test split, beside the baselines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipelines.common.errors import BandwatchError
from pipelines.exam.answers import Answers, read_agents
from pipelines.exam.baselines import baseline_answers
from pipelines.exam.records import LabelledExample, read_exam
from pipelines.exam.splits import TEST_SPLITS
from scoring.probabilities.scores import SCORECARD_KEYS, probability_scorecard
from scoring.schema.columns import COLUMNS, COUNT, NUMBER, TEXT

_COLUMNS = {"split": TEXT, "rank": COUNT, "agent": TEXT, "rank_brier": NUMBER, "missing": COUNT} | {
    name: COLUMNS["probabilities"][name] for name in SCORECARD_KEYS
}
# What fits a terminal, or the UI.
MAIN_COLUMNS = ["split", "rank", "agent", "rank_brier", "verdict", "events", "missing", "ece"]


def score_files(labels: Path, answers: Sequence[Path]) -> pd.DataFrame:
    """The leaderboard of a labelled exam and any number of answer files."""
    examples = list(read_exam(labels, LabelledExample).values())
    if not any(example.split in TEST_SPLITS for example in examples):
        raise BandwatchError(f"{labels} holds only training examples. Give the whole labelled exam.")
    agents = read_agents(answers, {example.id for example in examples})
    return leaderboard(examples, baseline_answers(examples) | agents)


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
