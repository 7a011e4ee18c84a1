import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pipelines.exam.baselines import baseline_answers, fit_logistic
from pipelines.exam.leaderboard import leaderboard
from pipelines.exam.records import write_objects


def test_agents_are_scored_per_split_beside_the_baselines(bandwatch, labelled, labels_file, tmp_path):
    write_objects(
        tmp_path / "sharp.jsonl", ({"id": e.id, "p_pass": 0.9 if e.passed else 0.1} for e in labelled)
    )
    write_objects(
        tmp_path / "cocky.jsonl", ({"id": e.id, "p_pass": 0.99} for e in labelled if e.split == "iid")
    )
    result = bandwatch("exam", "score", labels_file, "cocky.jsonl", "sharp.jsonl", "--format", "json")
    rows = {(row["split"], row["agent"]): row for row in json.loads(result.stdout)}

    def figures(split, agent, *names):
        return [rows[split, agent][name] for name in names]

    assert len(rows) == 3 * 4
    assert figures("held_out_family", "sharp", "rank", "events", "brier") == pytest.approx([1, 96, 0.01])
    assert figures("iid", "cocky", "rank", "events", "missing", "verdict") == [4, 84, 0, "overconfident"]
    assert figures("held_out_template", "cocky", "rank", "missing", "brier") == [None, 96, None]
    base_rate = np.mean([example.passed for example in labelled if example.split == "train"])
    assert figures("iid", "baseline/base_rate", "mean_probability") == pytest.approx([base_rate])
    assert rows["iid", "baseline/token_model"]["rank"] < rows["iid", "baseline/base_rate"]["rank"]


def test_skipping_examples_does_not_win(labelled):
    asked = [example for example in labelled if example.split == "iid"][:4]
    agents = {
        "picky": {asked[0].id: float(asked[0].passed)},
        "steady": {example.id: 0.7 if example.passed else 0.3 for example in asked},
    }
    table = leaderboard(asked, agents).set_index("agent")[["rank", "missing", "brier", "rank_brier"]]
    assert list(table.index) == ["steady", "picky"]
    assert table.loc["picky"].tolist() == pytest.approx([2, 3, 0, 3 * 0.25 / 4])
    assert table.loc["steady"].tolist() == pytest.approx([1, 0, 0.09, 0.09])


def test_the_baselines_see_no_label_outside_training(labelled):
    flipped = [
        e if e.split == "train" else e.model_copy(update={"passed": not e.passed, "declared_correct": False})
        for e in labelled
    ]
    assert baseline_answers(flipped) == baseline_answers(labelled)


@pytest.mark.parametrize("training", [0, 1])
def test_next_to_no_training(labelled, training):
    examples = [e for e in labelled if e.split == "train"][:training] + [
        e for e in labelled if e.split == "iid"
    ]
    assert len(leaderboard(examples, baseline_answers(examples))) == 2 * training


def test_the_fit_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    features = (rng.random((300, 4)) < 0.4).astype(float)
    outcomes = (rng.random(300) < 0.5 + features @ [0.3, -0.2, 0.1, 0]).astype(float)
    expected = LogisticRegression(C=0.1, tol=1e-8).fit(features, outcomes)
    assert np.append(*fit_logistic(features, outcomes)) == pytest.approx(
        np.append(expected.intercept_, expected.coef_), abs=1e-3
    )
