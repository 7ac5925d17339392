"""Free drawing, for diagrams that have no axes."""

from typing import Literal
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from catneuro.report.charts.elements import bitmap, element

_MOST_ZOOM = 1.35  # beyond this, a diagram's text would outgrow the page's


class Canvas:
    """A drawing that is scaled as a whole, text included, to fit its panel.

    The origin is at the top left, and y runs downwards. Text is 10 units high, so a
    canvas about 300 wide can be read on a phone. Later shapes cover earlier ones.

    Args:
        width: Its width in its own units.
        height: Its height in the same units.
        description: What it shows, for screen readers.
    """

    def __init__(self, width: float, height: float, description: str) -> None:
        self._svg = element(
            "svg",
            viewBox=f"0 0 {width:g} {height:g}",
            role="img",
            aria_label=description,
            style=f"max-width:{_MOST_ZOOM * width:.0f}px",
        )

    def polygon(
        self, x: ArrayLike, y: ArrayLike, color: str, opacity: float = 1, hint: str = ""
    ) -> None:
        """A filled shape. `hint` is shown when the reader points at it."""
        shape = element("polygon", points=_points(x, y), fill=color, opacity=opacity)
        if hint:
            shape.append(element("title", hint))
        self._svg.append(shape)

    def rectangle(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        color: str,
        hint: str = "",
    ) -> None:
        right = x + width
        bottom = y + height
        self.polygon([x, right, right, x], [y, y, bottom, bottom], color, hint=hint)

    def line(self, x: ArrayLike, y: ArrayLike, color: str, width: float = 1.5) -> None:
        self._svg.append(
            element("polyline", points=_points(x, y), stroke=color, stroke_width=width)
        )

    def dot(self, x: float, y: float, color: str) -> None:
        self._svg.append(
            element("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=2.5, fill=color)
        )

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: Literal["start", "middle", "end"] = "middle",
        color: str = "#1f2933",
    ) -> None:
        style = f"text-anchor:{anchor};fill:{color}"
        self._svg.append(element("text", text, x=f"{x:.1f}", y=f"{y:.1f}", style=style))

    def image(self, image: Image.Image) -> None:
        """Fill the canvas with a bitmap."""
        self._svg.append(bitmap(image))

    def element(self) -> Element:
        return element("div", self._svg, class_="chart canvas")


def _points(x: ArrayLike, y: ArrayLike) -> str:
    points = np.column_stack([x, y]).round(1)
    return " ".join(f"{left:g},{top:g}" for left, top in points.tolist())
