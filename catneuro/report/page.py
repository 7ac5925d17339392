"""One self-contained HTML page from headings, paragraphs, data frames and figures.

All text is escaped.

page = Page("Cones World", "Eight distributions, 30 runs each") page.facts({"Best":
"stag-hunt"}) page.heading("Learning curves") figure = new_figure()
figure.subplots().plot(x, y, color=COLORS[0]) page.figure(figure, "Mean of 30 runs.")
page.table(frame, formats={"p": ".3f"}) html = page.html()
"""

import base64
import functools
import io
import numbers
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

import jinja2
import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell
# apart.
COLORS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#6b7280",
    "#1f2933",
)

_DOTS_PER_INCH = 170
_RULE_COLOR = "#c5ccd6"


def new_figure(width_in: float = 9.0, height_in: float = 3.6) -> "Figure":
    """A figure of the page's width. It belongs to no window, so any thread may draw it."""
    # slow to import, and a search's page does without it
    from matplotlib.figure import Figure

    return Figure(figsize=(width_in, height_in), layout="constrained")


def png(figure: "Figure") -> bytes:
    """The figure in the page's style: no box round the axes, and light rules."""
    for axes in figure.axes:
        for side, spine in axes.spines.items():
            spine.set(
                visible=spine.get_visible() and side not in ("top", "right"),
                edgecolor=_RULE_COLOR,
            )
        axes.tick_params(color=_RULE_COLOR, labelsize=9)
        axes.set_axisbelow(True)
    picture = io.BytesIO()
    figure.savefig(
        picture, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None}
    )
    return picture.getvalue()


@functools.cache
def _template() -> jinja2.Template:
    source = (
        resources.files(__package__)
        .joinpath("page.html.jinja")
        .read_text(encoding="utf-8")
    )
    return jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )


def is_page(path: Path) -> bool:
    """Whether a file is one of these pages, which can always be made again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'<meta name="generator" content="CATNeuro">' in file.read(500)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _cell(value: Any, number_format: str | None = None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not _is_number(value):
        return str(value)
    is_whole = isinstance(value, numbers.Integral) or abs(value) >= 1000
    return format(value, number_format or (",.0f" if is_whole else ".4g"))


class Panel(NamedTuple):
    """A chart or drawing, as `charts.py` makes them."""

    title: str
    content: Element


class Page:
    """Blocks appear in the order in which they are added.

    Pages with three headings or more get a row of links.
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title = title
        self._subtitle = subtitle
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str, level: int = 2) -> None:
        """A section at level 2, or a part of one at level 3."""
        self._blocks.append(
            {
                "kind": "heading",
                "text": text,
                "level": level,
                "anchor": f"s{len(self._blocks)}",
            }
        )

    def paragraph(self, text: str) -> None:
        self._blocks.append({"kind": "paragraph", "text": text})

    def lead(self, text: str) -> None:
        """A paragraph in large type."""
        self._blocks.append({"kind": "lead", "text": text})

    def bullets(self, lines: Iterable[str]) -> None:
        self._blocks.append({"kind": "bullets", "lines": list(lines)})

    def code(self, text: str) -> None:
        self._blocks.append({"kind": "code", "text": text})

    def facts(self, facts: Mapping[str, Any]) -> None:
        """A row of headline figures, each over its label."""
        self._blocks.append(
            {
                "kind": "facts",
                "facts": [(label, _cell(value)) for label, value in facts.items()],
            }
        )

    def table(
        self,
        frame: pd.DataFrame,
        caption: str = "",
        formats: Mapping[str, str] | None = None,
        folded: str = "",
    ) -> None:
        """The frame's columns, without its index.

        `formats` gives a column's numbers a format such as "+.1f".

        With `folded`, it is hidden until the reader clicks on that text.
        """
        columns = [
            {
                "name": str(name),
                "numeric": any(_is_number(value) for value in column.dropna()),
                "cells": [
                    _cell(value, (formats or {}).get(str(name))) for value in column
                ],
            }
            for name, column in frame.items()
        ]
        self._blocks.append(
            {
                "kind": "table",
                "columns": columns,
                "rows": len(frame),
                "caption": caption,
                "folded": folded,
            }
        )

    def columns(
        self,
        frame: pd.DataFrame,
        columns: Mapping[str, tuple[str, str]],
        caption: str = "",
    ) -> None:
        """A table of some of the frame's columns, each with its heading and its number
        format.
        """
        shown = frame[list(columns)].set_axis(
            [heading for heading, _ in columns.values()], axis=1
        )
        self.table(shown, caption, dict(columns.values()))

    def figure(self, figure: "Figure", caption: str = "") -> None:
        """The figure as it is now, embedded as a picture.

        The caption is also its alternative text.
        """
        self._blocks.append(
            {
                "kind": "figure",
                "png": base64.b64encode(png(figure)).decode(),
                "caption": caption,
            }
        )

    def panels(self, *panels: Panel, caption: str = "", flowing: bool = False) -> None:
        """Side by side, as far as the window has room: in equal columns, or `flowing`
        at their own widths.
        """
        if panels:
            drawn = [
                (title, tostring(content, "unicode", "html"))
                for title, content in panels
            ]
            self._blocks.append(
                {
                    "kind": "panels",
                    "panels": drawn,
                    "caption": caption,
                    "flowing": flowing,
                }
            )

    def html(self) -> str:
        return _template().render(
            title=self._title, subtitle=self._subtitle, blocks=self._blocks
        )
