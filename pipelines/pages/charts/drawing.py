"""What every chart shares: the templates, axes, and the two ways a chart is shown.

Across a chart, positions are percentages; down it, pixels. So a chart fills a phone or a desktop while its
text keeps its size. Labels hang in gutters left and right of the plot.
"""

import base64
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup

from pipelines.common.wording import month_name, printable, short_name, shorten

# Dagster's Markdown dialog grows to fit.
_IMAGE_WIDTH = 680
_SIZES = ((1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T"))


@jinja2.pass_context
def _prose(context: Context, text: str, series: Iterable[str] = ()) -> Markup:
    """Escaped text, with commands set as code. Each of the `series` that it names links to its page."""
    address = context.get("series_address")
    names = {short_name(name): name for name in series if address}
    mentions = [rf"(?<![\w-]){re.escape(name)}(?![\w-])" for name in sorted(names, key=len) if name in text]
    parts = re.split(f"({'|'.join(['`[^`]+`', *reversed(mentions)])})", text)
    link, code = Markup('<a href="{}">{}</a>'), Markup("<code>{}</code>")
    parts[1::2] = [
        link.format(address(names[part]), part) if part in names else code.format(part[1:-1])
        for part in parts[1::2]
    ]
    return Markup().join(parts)


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    auto_reload=False,
    # Optimising the templates takes longer than it saves.
    optimized=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"prose": _prose, "month_name": month_name}


def draw(name: str, **values: Any) -> Markup:
    return Markup(TEMPLATES.get_template(f"{name}.svg").render(values))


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
    # The series that the subject names.
    series: str | None = None

    def markdown(self, agent: str | None = None) -> str:
        """The chart as an image that needs nothing else, with its note under it."""
        subject = " · ".join(filter(None, [shorten(agent or "", 40), shorten(self.subject, 64)]))
        image = printable(draw("image", chart=self, subject=subject, width=_IMAGE_WIDTH), keep="\n")
        encoded = base64.b64encode(image.encode()).decode()
        return f"![{self.title}](data:image/svg+xml;base64,{encoded})\n\n{self.note}"


@dataclass(frozen=True)
class Axis:
    """Maps the values `least`…`most` onto the positions `start`…`end`."""

    least: float
    most: float
    start: float
    end: float

    @classmethod
    def around(cls, least: float, most: float, start: float, end: float) -> "Axis":
        """An axis with a little room beyond the values, also when they are all the same."""
        varies = most - least > 1e-9 * abs(most) + 1e-290
        room = (most - least) / 25 if varies else abs(most) / 10 + (abs(most) < 1e-280)
        return cls(least - room, most + room, start, end)

    def scale(self, value: Any) -> Any:
        """The position of a number or of an array."""
        return self.start + (value - self.least) / (self.most - self.least) * (self.end - self.start)

    def at(self, value: float) -> float:
        """The position of a number, held within the axis."""
        return round(float(self.scale(min(max(value, self.least), self.most))), 1)

    def each(self, values: Iterable[float]) -> list[float]:
        return list(map(self.at, values))

    def points(self, values: Iterable[float], up: "Axis", heights: Iterable[float]) -> str:
        """The points of an SVG path, with this axis running across. One without a height is left out."""
        pairs = zip(values, heights, strict=True)
        return " ".join(f"{self.at(value)} {up.at(one)}" for value, one in pairs if math.isfinite(one))

    def labels(self, unit: str = "") -> list[tuple[float, str]]:
        """The positions of round values, with texts such as `12.5k`."""
        rough = (self.most - self.least) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next((power * size for size in (1, 2, 5) if power * size >= rough), power * 10)
        indexes = range(math.ceil(self.least / step - 1e-9), math.floor(self.most / step + 1e-9) + 1)
        largest = max(abs(self.least), abs(self.most))
        size, suffix = next((pair for pair in _SIZES if 10 <= largest / pair[0] < 10_000), (1, ""))
        texts = {index: f"{index * step / size:.10g}{suffix if index else ''}{unit}" for index in indexes}
        return [(self.at(index * step), text) for index, text in texts.items()]
