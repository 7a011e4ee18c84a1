"""The mathematics of Bandwatch: frames in, frames out. No I/O, clock, Dagster or SQL.

Only the names in `__all__` are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading the settings does not wait for pandas and SciPy.
    if name not in __all__:
        raise AttributeError(f"module 'scoring' has no attribute {name!r}")
    module = "scoring.formulas.verdict" if name == "score_band_calibration" else "scoring.api"
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
