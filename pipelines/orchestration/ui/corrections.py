"""What the `corrections` asset shows."""

from typing import Any

import pandas as pd

from pipelines.common.wording import number, percent, short_name
from pipelines.orchestration.ui.tables import bounded_table
from pipelines.review.figures.corrections import Correction, LevelCorrections, read_corrections
from scoring.schema.levels import level_name


def correction_metadata(month: str, corrections: pd.DataFrame, tolerance_pct: float) -> dict[str, Any]:
    levels = [level for _, level in read_corrections(corrections, tolerance_pct)]
    changes = sorted(
        (change for level in levels for change in level.changes),
        key=lambda change: change.coverage_pct - change.target_pct,
    )
    tried = [level for level in levels if level.corrected_coverage_pct is not None]
    whole = f"bandwatch show corrections --month {month}"
    return {
        **bounded_table("series_to_change", changes, _change_cells, whole),
        **bounded_table(
            "earlier_corrections", sorted(tried, key=lambda one: not one.harmed), _trial_cells, whole
        ),
        "too_little_history": int(corrections["headroom"].isna().sum()),
        "dagster/row_count": len(corrections),
    }


def _change_cells(change: Correction) -> dict[str, Any]:
    return {
        "agent": short_name(change.agent),
        "promised": level_name(change.target_pct, change.below_pct),
        "series": short_name(change.series),
        "covered": percent(change.coverage_pct),
        "add to high": number(change.headroom),
        "add to low": number(change.low_change),
    }


def _trial_cells(level: LevelCorrections) -> dict[str, Any]:
    return {
        "agent": short_name(level.agent),
        "promised": level_name(level.target_pct, level.below_pct),
        "covered": percent(level.coverage_pct),
        "with them": percent(level.corrected_coverage_pct),
    }
