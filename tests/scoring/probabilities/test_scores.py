import json

import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, linear_model, metrics

from scoring.probabilities.scores import probability_scorecard, reliability_bins
from scoring.schema.columns import COLUMNS
from tests.support.environment import shared_data


def test_agrees_with_scikit_learn():
    rng = np.random.default_rng(4)
    p = rng.beta(2, 1.2, 900)
    y = (rng.random(900) < 0.15 + 0.6 * p).astype(int)
    called = p >= 0.5
    tn, fp, fn, tp = metrics.confusion_matrix(y, called).ravel()
    frequency, stated = calibration.calibration_curve(y, p, n_bins=10, strategy="uniform")
    recalibrated = linear_model.LogisticRegression(C=1e12, tol=1e-10).fit(np.log(p / (1 - p))[:, None], y)
    expected = {
        "nll": metrics.log_loss(y, p),
        "brier": metrics.brier_score_loss(y, p),
        "brier_skill": metrics.d2_brier_score(y, p),
        "mce": np.abs(frequency - stated).max(),
        "accuracy": metrics.accuracy_score(y, called),
        "precision": metrics.precision_score(y, called),
        "recall": metrics.recall_score(y, called),
        "f1": metrics.f1_score(y, called),
        "calibration_slope": recalibrated.coef_.item(),
    } | {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
    card, bins = probability_scorecard(p, y), reliability_bins(p, y)
    assert {name: card[name] for name in expected} == pytest.approx(expected)
    assert bins["frequency"] == pytest.approx(frequency)
    assert bins["mean_probability"] == pytest.approx(stated)


def test_nba_games_give_the_figures_in_their_readme():
    games = pd.read_csv(shared_data("nba-games") / "nba_games.csv")
    card = probability_scorecard(games["prob1"].to_numpy(), games["prob1_outcome"].to_numpy())
    expected = {"events": 8886, "nll": 0.619093, "brier": 0.214654, "ece": 0.048352, "mce": 0.080527}
    expected |= {"tp": 4256, "fp": 2191, "tn": 1615, "fn": 824}
    assert {name: card[name] for name in expected} == pytest.approx(expected, abs=5e-7)


def test_certainty_shares_the_top_bin_and_its_miss_costs_a_finite_amount():
    card = probability_scorecard(np.array([0.92, 1.0]), np.array([1, 0]))
    assert card["ece"] == pytest.approx(0.46)
    assert card["nll"] == pytest.approx((0.0834 + 34.54) / 2, abs=1e-3)


def test_an_edge_belongs_to_the_bin_above_and_a_half_predicts_yes():
    p, y = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.79]), np.array([0, 0, 1, 1, 0, 1])
    assert pd.DataFrame(reliability_bins(p, y))[["bin", "events", "frequency"]].to_numpy().tolist() == [
        [0, 1, 0], [1, 1, 0], [3, 1, 1], [5, 1, 1], [7, 2, 0.5],
    ]  # fmt: skip
    assert [probability_scorecard(p, y)[name] for name in ("tp", "fp", "tn", "fn")] == [2, 1, 2, 1]


def test_undefined_values_are_none():
    card = probability_scorecard(np.array([0.1, 0.3]), np.array([0, 0]))
    undefined = {name for name, value in json.loads(json.dumps(card)).items() if value is None}
    assert undefined == {"evidence", "brier_skill", "precision", "recall", "f1", "calibration_slope"}


def test_no_events_is_insufficient_data_with_every_column():
    nothing = np.array([])
    card = probability_scorecard(nothing, nothing)
    assert ["month", "agent", *card] == list(COLUMNS["probabilities"])
    assert (card["verdict"], card["events"], card["tp"], card["nll"]) == ("insufficient_data", 0, 0, None)
    assert ["month", "agent", *reliability_bins(nothing, nothing)] == list(COLUMNS["reliability"])
