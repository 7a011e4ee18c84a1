"""Scores of probabilities `p` against outcomes `y`: arrays of valid rows, p in [0, 1] and y 0 or 1."""

from typing import Any

import numpy as np
import pandas as pd

from scoring.probabilities.dependence import Dependence
from scoring.probabilities.verdict import judge
from scoring.schema.columns import COLUMNS

BINS = 10
_NLL_CLIP = 1e-15
SCORECARD_KEYS = [name for name in COLUMNS["probabilities"] if name not in ("month", "agent")]


def probability_scorecard(
    p: np.ndarray, y: np.ndarray, dependence: Dependence | None = None
) -> dict[str, Any]:
    """One row of the `probabilities` table, without month and agent. An undefined value is None.

    `brier_skill` is 1 − Brier / (r (1 − r)), with r the base rate of these very outcomes: 0 is no better than
    always stating r. `ece` and `mce` are the event-weighted mean and the largest gap of `reliability_bins`.

    Example:
        p = 0.92 that happened and p = 1.0 that did not share a bin, so ECE is |0.96 − 0.5| = 0.46.
    """
    p, y = np.asarray(p, dtype=float), np.asarray(y, dtype=float)
    values = {"events": len(p), **judge(p, y, dependence)._asdict(), **_classification(p >= 0.5, y == 1)}
    if len(p):
        values |= _proper_scores(p, y) | _calibration_errors(p, y)
    return {name: values.get(name) for name in SCORECARD_KEYS}


def reliability_bins(p: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """The `reliability` table without month and agent: a row per non-empty bin, min(floor(10 p), 9)."""
    return pd.DataFrame(_bins(np.asarray(p, dtype=float), np.asarray(y, dtype=float)))


def _bins(p: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    position = np.minimum((p * BINS).astype(int), BINS - 1)
    events = np.bincount(position, minlength=BINS)
    used = np.flatnonzero(events)
    return {
        "bin": used,
        "events": events[used],
        "mean_probability": np.bincount(position, p, BINS)[used] / events[used],
        "frequency": np.bincount(position, y, BINS)[used] / events[used],
    }


def _calibration_errors(p: np.ndarray, y: np.ndarray) -> dict[str, float]:
    bins = _bins(p, y)
    gaps = np.abs(bins["mean_probability"] - bins["frequency"])
    return {"ece": float(np.average(gaps, weights=bins["events"])), "mce": float(gaps.max())}


def _proper_scores(p: np.ndarray, y: np.ndarray) -> dict[str, float | None]:
    clipped = np.clip(p, _NLL_CLIP, 1 - _NLL_CLIP)
    brier, base_rate = float(np.mean((p - y) ** 2)), float(y.mean())
    base_brier = base_rate * (1 - base_rate)
    return {
        "nll": float(-np.log(np.where(y == 1, clipped, 1 - clipped)).mean()),
        "brier": brier,
        "brier_skill": 1 - brier / base_brier if base_brier else None,
        "mean_probability": float(p.mean()),
        "base_rate": base_rate,
    }


def _classification(predicted: np.ndarray, happened: np.ndarray) -> dict[str, float | None]:
    tn, fn, fp, tp = np.bincount(2 * predicted + happened, minlength=4).tolist()
    shares = {
        "accuracy": (tp + tn, len(happened)),
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "f1": (2 * tp, 2 * tp + fp + fn),
    }
    counts = {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
    return counts | {name: part / whole if whole else None for name, (part, whole) in shares.items()}
