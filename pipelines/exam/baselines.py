"""Two agents to beat. They learn from the training split, and see only the code of the other examples."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pipelines.exam import TRAIN
from pipelines.exam.records import LabelledExample

Answers = dict[str, float]  # p_pass by example id
_TOKEN = re.compile(r'"[^"]*"|\.?\w+|[<>=!+-]=|\S')
_PYTHON_WORDS = frozenset([*keyword.kwlist, *dir(builtins)]) - {"_"}
# A feature seen less often than this in training is dropped.
_MIN_EXAMPLES = 5
# On the squared weights: a normal prior with variance 1 / _PENALTY.
_PENALTY = 10.0


def baseline_answers(examples: Sequence[LabelledExample]) -> dict[str, Answers]:
    """Both baselines' answers to the test splits. Without a training split there are no baselines."""
    training = [example for example in examples if example.split == TRAIN]
    asked = {example.id: example.code for example in examples if example.split != TRAIN}
    if not training:
        return {}
    passed = np.array([example.passed for example in training], dtype=float)
    predicted = _token_model([example.code for example in training], passed, list(asked.values()))
    # The slash keeps these apart from any file's stem.
    return {
        "baseline/base_rate": dict.fromkeys(asked, float(passed.mean())),
        "baseline/token_model": dict(zip(asked, predicted.tolist(), strict=True)),
    }


def fit_logistic(features: np.ndarray, outcomes: np.ndarray) -> tuple[float, np.ndarray]:
    """The intercept and weights of a ridge logistic regression."""

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        weights = coefficients[1:]
        log_odds = coefficients[0] + features @ weights
        loss = np.logaddexp(0, log_odds).sum() - outcomes @ log_odds + _PENALTY / 2 * weights @ weights
        errors = expit(log_odds) - outcomes
        return loss, np.append(errors.sum(), errors @ features + _PENALTY * weights)

    best = minimize(loss_and_gradient, np.zeros(1 + features.shape[1]), jac=True, method="L-BFGS-B").x
    return best[0], best[1:]


def _token_model(training: list[str], passed: np.ndarray, asked: list[str]) -> np.ndarray:
    """Logistic regression on which pairs of neighbouring tokens the code contains."""
    pairs = [_token_pairs(code) for code in training + asked]
    seen = Counter(pair for present in pairs[: len(training)] for pair in present)
    vocabulary = sorted(pair for pair, count in seen.items() if count >= _MIN_EXAMPLES)
    features = np.array([[pair in present for pair in vocabulary] for present in pairs], dtype=float)
    intercept, weights = fit_logistic(features[: len(training)], passed)
    return expit(intercept + features[len(training) :] @ weights)


def _token_pairs(code: str) -> set[tuple[str, str]]:
    """Names are drawn at random, so they all count as one token."""
    tokens = _TOKEN.findall(code)
    return set(pairwise("name" if t.isidentifier() and t not in _PYTHON_WORDS else t for t in tokens))
