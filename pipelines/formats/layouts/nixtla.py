"""statsforecast, mlforecast and neuralforecast: `M-lo-90` and `M-hi-90` for each model and level."""

import re
from typing import Any

from pipelines.common.errors import BandwatchError
from pipelines.formats.fields import Fields
from pipelines.formats.layouts.base import Bands, Layout
from pipelines.formats.table import Header

_BOUND = re.compile(r"(?:(?P<model>.+)[-_. ])?(?P<side>lo|hi)[-_. ](?P<level>\d+(?:\.\d+)?)", re.IGNORECASE)


def _bounds(header: Header) -> dict[tuple[str | None, float], dict[str, str]]:
    """The `lo` and `hi` columns of each model and level."""
    found: dict[tuple[str | None, float], dict[str, str]] = {}
    for bound in filter(None, map(_BOUND.fullmatch, header.names)):
        found.setdefault((bound["model"], float(bound["level"])), {})[bound["side"].lower()] = bound[0]
    return found


def _bands(fields: Fields) -> list[Bands]:
    header, read = fields.table.header, fields.numbers.read
    bands = []
    for (model, level), sides in _bounds(header).items():
        if len(sides) < 2:
            raise BandwatchError(
                f"{fields.table.label} has column {next(iter(sides.values()))!r} but not the band's other "
                "side. Export both."
            )
        values: dict[str, Any] = {"target_pct": level, "below_pct": None}
        values |= {"low": read(sides["lo"]), "high": read(sides["hi"])}
        if point := header.find(f"{model}-median", model) if model else header.find("mean"):
            values["point"] = read(point)
        bands.append(Bands({**values, "agent": model} if model else values))
    return bands


LAYOUT = Layout(
    "Nixtla",
    fits=lambda header: bool(_bounds(header)) or (header.has("unique_id", "y") and not header.has("yhat")),
    aliases={"series": ("unique_id",), "period": ("ds",), "issued_at": ("cutoff",), "actual": ("y",)},
    bands=_bands,
)
