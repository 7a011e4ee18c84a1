"""Scores of probabilities `p` against outcomes `y`: arrays of valid rows, p in [0, 1] and y 0 or 1."""

from typing import Any

import numpy as np

from scoring.arrays.frames import Columns
from scoring.probabilities.verdict import Dependence, judge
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
    """
    p, y = np.asarray(p, dtype=float), np.asarray(y, dtype=float)
    tn, fn, fp, tp = np.bincount(2 * (p >= 0.5) + (y == 1), minlength=4).tolist()
    values = {"events": len(p), "tp": tp, "fp": fp, "tn": tn, "fn": fn, **judge(p, y, dependence)._asdict()}
    if len(p):
        clipped, bins = np.clip(p, _NLL_CLIP, 1 - _NLL_CLIP), reliability_bins(p, y)
        brier, base_rate = float(np.mean((p - y) ** 2)), float(y.mean())
        gaps = np.abs(bins["mean_probability"] - bins["frequency"])
        values |= {
            "nll": float(-np.log(np.where(y == 1, clipped, 1 - clipped)).mean()),
            "brier": brier,
            "brier_skill": 1 - brier / (base_rate * (1 - base_rate)) if 0 < base_rate < 1 else None,
            "ece": float(np.average(gaps, weights=bins["events"])),
            "mce": float(gaps.max()),
            "accuracy": (tp + tn) / len(p),
            "precision": tp / (tp + fp) if tp + fp else None,
            "recall": tp / (tp + fn) if tp + fn else None,
            "f1": 2 * tp / (2 * tp + fp + fn) if tp + fp + fn else None,
            "mean_probability": float(p.mean()),
            "base_rate": base_rate,
        }
    return {name: values.get(name) for name in SCORECARD_KEYS}


def reliability_bins(p: np.ndarray, y: np.ndarray) -> Columns:
    """The `reliability` table without month and agent: a row per non-empty bin, min(floor(10 p), 9)."""
    used, _, place, events = np.unique_all(np.minimum((p * BINS).astype(int), BINS - 1))
    stated, happened = np.bincount(place, p), np.bincount(place, y)
    return Columns(bin=used, events=events, mean_probability=stated / events, frequency=happened / events)
