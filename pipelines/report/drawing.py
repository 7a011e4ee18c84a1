"""What every chart shares: the templates, axes, and the two ways a chart is shown.

Across a chart, positions are percentages; down it, pixels. So a chart fills a phone or a desktop while its
text keeps its size. Labels hang in gutters left and right of the plot.
"""

import base64
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from pipelines.report.formatting import shorten, visible

# Dagster's Markdown dialog is little wider than this.
_IMAGE_WIDTH = 460


@cache
def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def draw(name: str, **values: Any) -> Markup:
    return Markup(template(f"{name}.svg").render(values))


@dataclass(frozen=True)
class Chart:
    """Users' text may be in `subject` and `body`, never in `title` or `note`, which become Markdown."""

    title: str
    subject: str
    note: str
    body: Markup
    height: int
    left: int = 38
    right: int = 10

    def markdown(self, agent: str | None = None) -> str:
        """The chart as an image that needs nothing else, with its note under it."""
        subject = " · ".join(shorten(part, 34 if agent else 68) for part in (agent, self.subject) if part)
        image = visible(draw("image", chart=self, subject=subject, width=_IMAGE_WIDTH))
        encoded = base64.b64encode(image.encode()).decode()
        return f"![{self.title}](data:image/svg+xml;base64,{encoded})\n\n{self.note}"


@dataclass(frozen=True)
class Axis:
    """Maps `least`…`most` onto `start`…`end`. `ticks` are round values, from `least` to `most`."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def covering(cls, least: float, most: float, start: float, end: float) -> "Axis":
        if most - least <= 1e-9 * abs(most) + 1e-300:
            margin = abs(most) / 10 + (abs(most) < 1e-290)
            least, most = least - margin, most + margin
        rough = (most - least) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough * 0.999)
        first, last = math.floor(least / step + 1e-9), math.ceil(most / step - 1e-9)
        return cls([index * step for index in range(first, last + 1)], start, end)

    def scale(self, value: Any) -> Any:
        """The position of a number or of an array."""
        least, most = self.ticks[0], self.ticks[-1]
        return self.start + (value - least) / (most - least) * (self.end - self.start)

    def at(self, value: float) -> float:
        """The position of a number, held within the axis."""
        return float(round(self.scale(min(max(value, self.ticks[0]), self.ticks[-1])), 1))

    def labels(self, unit: str = "") -> list[tuple[float, str]]:
        """Each tick's position and text, such as `12.5k`."""
        largest = max(abs(self.ticks[0]), abs(self.ticks[-1]))
        sizes = ((1e15, ""), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e4, "k"))
        size, suffix = next((pair for pair in sizes if largest >= pair[0]), (1, ""))
        divisor = {"": 1, "k": 1e3}.get(suffix, size)
        return [
            (self.at(tick), f"{tick / divisor:.10g}{suffix if tick else ''}{unit}") for tick in self.ticks
        ]
