"""One self-contained HTML page of headings, paragraphs, tables and charts."""

import functools
import numbers
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

import jinja2
import numpy as np
import pandas as pd

from catneuro.report.charts import Figure, Panel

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


class Noted(NamedTuple):
    """A figure for a table's cell, with a note in small type below it."""

    text: str
    note: str = ""


@functools.cache
def _template() -> jinja2.Template:
    folder = resources.files(__package__)
    template = jinja2.Template(
        folder.joinpath("page.html.jinja").read_text(encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    template.globals["style"] = folder.joinpath("page.css").read_text(encoding="utf-8")
    return template


def is_page(path: Path) -> bool:
    """Whether a file is one of these pages, which can always be made again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'<meta name="generator" content="CATNeuro">' in file.read(500)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _cell(value: Any, number_format: str | None = None) -> str:
    """A value as a table shows it."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not _is_number(value):
        return str(value)
    number_format = number_format or ".4g"
    is_whole = isinstance(value, numbers.Integral) or abs(value) >= 1000
    if is_whole and number_format.endswith("g"):  # it would give an exponent
        number_format = "+,.0f" if number_format.startswith("+") else ",.0f"
    return format(value, number_format)


def _table_cell(value: Any, number_format: str | None) -> Noted:
    return value if isinstance(value, Noted) else Noted(_cell(value, number_format))


def _markup(content: Element | None) -> str:
    return "" if content is None else tostring(content, "unicode", "html")


class Page:
    """A page whose blocks appear in the order in which they are added.

    All text is escaped. A page with three sections or more gets a row of links to them.

    Args:
        title: The page's title and first heading.
        subtitle: A line below it.

    Example:
        >>> page = Page("Cones World", "Eight distributions, 30 runs each")
        >>> page.facts({"Best": "stag-hunt"})
        >>> page.heading("Tests")
        >>> page.table(pd.DataFrame({"p": [0.0312]}), formats={"p": ".2f"})
        >>> "0.03" in page.html()
        True
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title = title
        self._subtitle = subtitle
        self._blocks: list[dict[str, Any]] = []

    def _add(self, kind: str, **fields: Any) -> None:
        self._blocks.append({"kind": kind, **fields})

    def heading(self, text: str, level: int = 2) -> None:
        """A section at level 2, or a part of one at level 3."""
        self._add("heading", text=text, level=level, anchor=f"s{len(self._blocks)}")

    def paragraph(self, text: str) -> None:
        self._add("paragraph", text=text)

    def lead(self, text: str) -> None:
        """A paragraph in large type."""
        self._add("lead", text=text)

    def bullets(self, lines: Iterable[str]) -> None:
        self._add("bullets", lines=list(lines))

    def warning(self, text: str) -> None:
        """A paragraph that stands out."""
        self._add("warning", text=text)

    def code(self, text: str, purpose: str = "") -> None:
        """Text to copy, below a sentence on what it does."""
        self._add("code", text=text, purpose=purpose)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """A row of headline figures, each over its label."""
        cells = [(label, _cell(value)) for label, value in facts.items()]
        self._add("facts", facts=cells)

    def table(
        self,
        frame: pd.DataFrame,
        caption: str = "",
        formats: Mapping[str, str] | None = None,
        folded: str = "",
    ) -> None:
        """A table of the frame's columns, without its index.

        Args:
            frame: The rows.
            caption: Text below the table.
            formats: A format such as "+.1f" for the numbers of any column.
            folded: If given, the table is hidden until the reader clicks on this text.
        """
        formats = formats or {}
        columns = []
        for name, column in frame.items():
            numeric = any(
                _is_number(value) or isinstance(value, Noted)
                for value in column.dropna()
            )
            cells = [_table_cell(value, formats.get(str(name))) for value in column]
            columns.append({"name": str(name), "numeric": numeric, "cells": cells})
        self._add(
            "table", columns=columns, rows=len(frame), caption=caption, folded=folded
        )

    def columns(
        self,
        frame: pd.DataFrame,
        columns: Mapping[str, tuple[str, str]],
        caption: str = "",
    ) -> None:
        """A table of some columns, each mapped to its heading and its number format."""
        headings = [heading for heading, _ in columns.values()]
        shown = frame[list(columns)].set_axis(headings, axis=1)
        self.table(shown, caption, formats=dict(columns.values()))

    def figure(self, figure: Figure, caption: str = "", flowing: bool = False) -> None:
        """Panels side by side: in equal columns, or `flowing` at their own widths."""
        if not figure.panels:
            return
        self._add(
            "panels",
            panels=[(title, _markup(content)) for title, content in figure.panels],
            legend=_markup(figure.legend),
            panel_rem=figure.panel_rem,
            caption=caption,
            flowing=flowing,
        )

    def panels(self, *panels: Panel, caption: str = "", flowing: bool = False) -> None:
        """A figure whose panels share no legend."""
        self.figure(Figure(panels), caption, flowing)

    def html(self) -> str:
        return _template().render(
            title=self._title, subtitle=self._subtitle, blocks=self._blocks
        )
