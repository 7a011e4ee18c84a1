"""Which of a table's columns make bands, and whose bands they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.inputs.files.cells.table import Header
from pipelines.inputs.files.layouts.bound_names import MEDIAN, BoundName, named_quantiles, parse_name

_POINTS = ("median", "", "mean", "forecast", "prediction", "pred")
_MEANS = ("loc", "mean", "mu", "", "forecast", "prediction", "pred", "predicted", "yhat")
_FEWEST_SAMPLES = 3
_NO_ONE = re.compile(
    r"y|y_?hat\d*|y_?pred|0|values?|actual|target|mean|forecasts?|pred\w*|quantiles?|coverage|intervals?|ci|pi"
    r"|band|bounds|range|hilo|conf\w*",
    re.IGNORECASE,
)


@dataclass
class Bounds:
    """The columns that one owner's bands are made from: the first of these four kinds that it has.

    Attributes:
        quantiles: By percent. The sides of an 80% interval are the quantiles 10 and 90.
        sides: The `low` and the `high` of an interval whose names give no level.
        samples: A column for each sample path.
        deviation: The standard deviation around the `point`.
        is_model: The names are spelled as Nixtla spells a model's.
        is_certain: Nothing but a forecast is named like this.
    """

    owner: str | None
    quantiles: dict[float, str]
    sides: dict[str, str]
    samples: list[str]
    deviation: str | None
    point: str | None
    is_model: bool
    is_certain: bool

    @property
    def columns(self) -> list[str]:
        return [
            *self.quantiles.values(),
            *self.sides.values(),
            *self.samples,
            *filter(None, [self.deviation]),
        ]

    @property
    def has_levels(self) -> bool:
        return bool(self.quantiles.keys() - {MEDIAN})

    @property
    def names_something(self) -> bool:
        """The `web` of `web_q0.1` does. The `y` of `y_q0.1` is what a tool writes for want of a name."""
        return self.owner is not None and not _NO_ONE.fullmatch(self.owner)


def _bounds_of(names: dict[str, BoundName], header: Header, point: str | None, has_actual: bool) -> Bounds:
    """Names that could be something else count only if they make a band.

    `q1` to `q4` do not, nor does a lone `cpu_p95` in a table of actuals.
    """
    owner, is_certain = next(iter(names.values())).owner, any(name.is_certain for name in names.values())
    quantiles = {percent: column for column, percent in reversed(named_quantiles(names).items())}
    if 0 not in quantiles:
        quantiles.pop(100, None)
    plain = {name.part: column for column, name in reversed(names.items()) if not name.digits}
    has_sides = {"low", "high"} <= plain.keys() and quantiles.keys() <= {MEDIAN}
    sides = {side: plain[side] for side in ("low", "high") if has_sides}
    ranks = sorted(quantiles) or [MEDIAN]
    if not (is_certain or sides) and (ranks[-1] <= MEDIAN or (has_actual and ranks[0] >= MEDIAN)):
        quantiles = {}
    samples = [column for column, name in names.items() if name.part == "sample"]
    samples = samples if len(samples) >= _FEWEST_SAMPLES and not quantiles and not sides else []
    # With degrees of freedom beside it, a scale is not that of a normal distribution.
    is_normal = not (quantiles or sides or samples or header.find(f"{owner or ''} df"))
    deviation = plain.get("deviation") if is_normal else None
    own = header.find(*(f"{owner or ''} {word}" for word in (_MEANS if deviation else _POINTS)))
    point = own if owner else point or own
    is_model = any(name.is_of_model for name in names.values())
    return Bounds(owner, quantiles, sides, samples, point and deviation, point, is_model, is_certain)


def _precedence(bounds: Bounds) -> tuple[bool, ...]:
    """Bands that state their level come first, then plain sides, and then those that have to be made."""
    return bounds.has_levels, bool(bounds.sides), bool(bounds.samples or bounds.deviation)


def find_bounds(columns: Sequence[str], point: str | None, has_actual: bool) -> list[Bounds]:
    """The bounds among the `columns` that have no other meaning, by owner. `point` is the table's own."""
    by_owner: dict[str | None, dict[str, BoundName]] = {}
    for column in columns:
        if name := parse_name(column):
            by_owner.setdefault(name.owner, {})[column] = name
    header = Header([*columns, *filter(None, [point])])
    found = [_bounds_of(names, header, point, has_actual) for names in by_owner.values()]
    found = [bounds for bounds in found if bounds.columns or bounds.is_certain]
    best = max(map(_precedence, found), default=None)
    found = [bounds for bounds in found if _precedence(bounds) == best]
    # Beside a plain `p10`, an `error_p10` is about that forecast, and not another one.
    has_plain = any(bounds.owner is None for bounds in found)
    return [bounds for bounds in found if bounds.is_model or bounds.owner is None or not has_plain]
