"""Sums and tables that no verdict needs, and whose failure must therefore not cost a month its verdicts."""

from collections.abc import Callable, Mapping

import pandas as pd

Warn = Callable[[str], None]


def make_optional(
    makers: Mapping[str, Callable[[], pd.DataFrame]], warn: Warn | None
) -> dict[str, pd.DataFrame]:
    """Call each maker. One that fails is left out and told to `warn`. Without `warn`, it raises."""
    made = {}
    for name, make in makers.items():
        try:
            made[name] = make()
        except Exception as error:
            if not warn:
                raise
            warn(f"Left out {name}, which could not be made: {error!r}")
    return made
