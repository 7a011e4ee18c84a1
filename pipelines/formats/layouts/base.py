"""What a layout provides: how to tell it from its columns, and what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.fields import Fields
from pipelines.formats.table import Header, Table


@dataclass(frozen=True)
class Bands:
    """One level's bands: arrays or constants by canonical name. The rest comes from the table's `rows`."""

    values: dict[str, Any]
    rows: NDArray[np.intp] | None = None


@dataclass(frozen=True)
class Layout:
    """The columns that one tool writes.

    Attributes:
        fits: Whether a header has this tool's own columns.
        aliases: The tool's names for each canonical column, the preferred first.
        bands: Makes the bands, where they are not simply a `low` and a `high` in each row.
        prepare: Leaves out rows or adds columns before anything is parsed.
        row_keys: Columns beside the canonical ones that tell one row from another.
        quantity: The column that says what is forecast. Different quantities are never pooled.
    """

    name: str
    fits: Callable[[Header], bool]
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    bands: Callable[[Fields], list[Bands]] | None = None
    prepare: Callable[[Table], Table] | None = None
    row_keys: tuple[str, ...] = ()
    quantity: str | None = None
