"""The mathematics of Bandwatch: frames in, frames out. No I/O, clock, Dagster or SQL.

Only the names in `__all__` are public.
"""

from scoring.api import (
    correct_bands,
    learn_corrections,
    probability_metrics,
    relative_skill,
    score_bands,
    score_probabilities,
)
from scoring.formulas.verdict import score_band_calibration

__all__ = [
    "correct_bands",
    "learn_corrections",
    "probability_metrics",
    "relative_skill",
    "score_band_calibration",
    "score_bands",
    "score_probabilities",
]
