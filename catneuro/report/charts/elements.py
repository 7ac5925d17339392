"""The elements that all charts are built from, and the figures that they go into."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from PIL import Image

PANEL_REM = 19  # three panels fit across a page, and one across a phone
WIDE_PANEL_REM = 24  # two fit across a page


class Panel(NamedTuple):
    """A chart or drawing with its title."""

    title: str
    content: Element


class Figure(NamedTuple):
    """Panels that stand side by side, as far as the window has room.

    Args:
        panels: The charts, in reading order.
        legend: A legend that they share, shown once above them.
        panel_rem: The least width of a panel, in CSS rem.
    """

    panels: Sequence[Panel]
    legend: Element | None = None
    panel_rem: float = PANEL_REM


def element(tag: str, *content: Element | str, **attributes: Any) -> Element:
    """An SVG or HTML element. Any text in `content` comes before the children.

    Attributes such as `class_` and `font_size` become `class` and `font-size`.
    """
    made = Element(tag)
    for name, value in attributes.items():
        made.set(name.rstrip("_").replace("_", "-"), str(value))
    made.text = "".join(each for each in content if isinstance(each, str))
    made.extend(each for each in content if not isinstance(each, str))
    return made


def legend(keys: Iterable[tuple[str, str]]) -> Element:
    """A legend from pairs of a label and a CSS background, such as a colour."""
    made = element("div", class_="legend")
    for label, background in keys:
        swatch = element("i", style=f"background:{background}")
        made.append(element("span", swatch, element("bdi", label)))
    return made


def bitmap(image: Image.Image) -> Element:
    """An image that fills the SVG element that holds it.

    This is for pictures with too many cells to draw as shapes.
    """
    file = io.BytesIO()
    image.save(file, "png")
    return element(
        "image",
        href=f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}",
        width="100%",
        height="100%",
        preserveAspectRatio="none",
    )
