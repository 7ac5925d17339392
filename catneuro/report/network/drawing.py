"""Drawings of a network's blueprint and modules, as SVG for a page or as a PNG file."""

import functools
import io
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from catneuro.report.charts import element
from catneuro.report.network.architecture import Architecture, Box, shape_text
from catneuro.report.network.layout import Line, Point, lay_out
from catneuro.report.page import COLORS
from catneuro.report.words import shortened

# Lengths are in pixels of the page.
_TEXT = 12
_LETTER = 7.0
_CAPITAL = 9.5
_LINE = 15
_PADDING = 6
_CORNER = 6
_ARROW = 6
_GAP = 40  # around each drawing in a picture
_SMALLEST_SCALE = 0.7  # a drawing that would be smaller scrolls sideways
_SHARP_UP_TO = 3e6  # the area of a picture that is still drawn at twice the size

_SPECIES_COLORS = COLORS[:-2]
_GREY = COLORS[-2]
_INK = COLORS[-1]


def _text_width(line: str) -> float:
    """At least the width of a line, whatever the reader's font."""
    width = 0.0
    for letter in line:
        if letter in "mwMW" or not letter.isascii():
            width += _TEXT
        elif letter.isupper():
            width += _CAPITAL
        else:
            width += _LETTER
    return width


def _size(box: Box) -> Point:
    width = max(map(_text_width, box.lines)) + 3 * _PADDING
    return width, _LINE * len(box.lines) + 2 * _PADDING


def _color(box: Box) -> str:
    if box.species is None:
        return _GREY
    return _SPECIES_COLORS[box.species % len(_SPECIES_COLORS)]


def _tint(color: str) -> str:
    parts = [round(255 - 0.12 * (255 - part)) for part in ImageColor.getrgb(color)]
    return f"#{bytes(parts).hex()}"


def _curve(line: Line) -> list[Point]:
    """The four points of a Bézier curve that stops short of its arrowhead."""
    x0, y0 = line.start
    x1, y1 = line.end
    if line.has_arrow:
        y1 -= _ARROW
    middle = (y0 + y1) / 2
    return [(x0, y0), (x0, middle), (x1, middle), (x1, y1)]


def _arrowhead(line: Line) -> list[Point]:
    x, y = line.end
    return [(x, y), (x - _ARROW / 2, y - _ARROW - 1), (x + _ARROW / 2, y - _ARROW - 1)]


def _path(template: str, points: Sequence[Point]) -> str:
    return template.format(*(f"{x:.1f},{y:.1f}" for x, y in points))


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class Drawing:
    """One graph, laid out from its inputs at the top to its output at the bottom.

    Args:
        title: What the graph is.
        sources: The nodes that each node reads.
        boxes: The box of each node.
    """

    def __init__(
        self, title: str, sources: Mapping[int, list[int]], boxes: Mapping[int, Box]
    ) -> None:
        edges = [(source, node) for node in sources for source in sources[node]]
        digraph = nx.DiGraph(sorted(edges))
        self.title = title
        self._boxes = {
            node: Box(list(map(shortened, boxes[node].lines)), boxes[node].species)
            for node in digraph
        }
        sizes = {node: _size(box) for node, box in self._boxes.items()}
        self.layout = lay_out(digraph, sizes)

    def _texts(self, node: int) -> Iterator[tuple[str, Point]]:
        """Each line of a box, with the middle of its baseline."""
        left, top = self.layout.corners[node]
        box = self._boxes[node]
        middle = left + _size(box)[0] / 2
        for number, line in enumerate(box.lines, 1):
            yield line, (middle, top + _PADDING + _LINE * number - 3.5)

    def _group(self, node: int) -> Element:
        """A box and the lines that leave it, which light up under the pointer."""
        box = self._boxes[node]
        left, top = self.layout.corners[node]
        width, height = _size(box)
        lines = self.layout.lines[node]
        curves = [_path("M{}C{} {} {}", _curve(line)) for line in lines]
        heads = [
            _path("M{}L{} {}z", _arrowhead(line)) for line in lines if line.has_arrow
        ]
        frame = element(
            "rect",
            x=f"{left:.1f}",
            y=f"{top:.1f}",
            width=width,
            height=height,
            rx=_CORNER,
            fill=_tint(_color(box)),
        )
        texts = [
            element("text", line, x=f"{x:.1f}", y=f"{y:.1f}")
            for line, (x, y) in self._texts(node)
        ]
        return element(
            "g",
            element("path", d="".join(curves)),
            element("path", d="".join(heads), class_="heads"),
            frame,
            *texts,
            color=_color(box),
        )

    def svg(self) -> Element:
        width = round(self.layout.width)
        height = round(self.layout.height)
        least = round(_SMALLEST_SCALE * width)
        return element(
            "svg",
            *map(self._group, self._boxes),
            viewBox=f"0 0 {width} {height}",
            style=f"width:{width}px;min-width:{least}px;font-size:{_TEXT}px",
            class_="graph",
        )

    def paint(self, draw: ImageDraw.ImageDraw, origin: Point, scale: int) -> None:
        """Paint it on an image that has `scale` pixels for each one of the page."""

        def placed(points: ArrayLike) -> list[int]:
            return np.round(scale * np.add(points, origin)).ravel().tolist()

        def write(text: str, at: Point, size: int, anchor: str) -> None:
            x, y = placed(at)
            # Pillow's own font has no multiplication sign.
            text = text.replace("\N{MULTIPLICATION SIGN}", "x")
            draw.text((x, y), text, _INK, _font(scale * size), anchor)

        t = np.linspace(0, 1, 17)[:, None]
        bezier = np.hstack(
            [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
        )
        write(self.title, (8, -8), _TEXT + 3, "ls")
        for node, box in self._boxes.items():
            color = _color(box)
            for line in self.layout.lines[node]:
                draw.line(placed(bezier @ _curve(line)), color, scale)
                if line.has_arrow:
                    draw.polygon(placed(_arrowhead(line)), color)
            corner = np.array(self.layout.corners[node])
            draw.rounded_rectangle(
                placed([corner, corner + _size(box)]),
                radius=_CORNER * scale,
                fill=_tint(color),
                outline=color,
                width=scale,
            )
            for text, point in self._texts(node):
                write(text, point, _TEXT, "ms")


def _input_boxes(network: Architecture) -> dict[int, Box]:
    boxes = {}
    for node, source in enumerate(network.inputs):
        shape = shape_text(source.shape)
        if len(source.shape) == 1:
            shape += " wide"
        later = network.input_lines.get(source.name, [])
        boxes[node] = Box([source.name, shape, *later])
    return boxes


def drawings(network: Architecture, title: str = "Blueprint") -> list[Drawing]:
    """The blueprint, and then the modules that it uses."""
    boxes = _input_boxes(network) | network.blueprint.boxes
    made = [Drawing(title, network.blueprint.sources, boxes)]
    for species, module in network.modules.items():
        made.append(Drawing(f"Module {species + 1}", module.sources, module.boxes))
    return made


def picture(network: Architecture, title: str) -> bytes:
    """A PNG file, with the modules in a column beside the blueprint."""
    blueprint, *modules = drawings(network, title)
    origins: list[Point] = [(12, _GAP)]
    left = max(blueprint.layout.width, 1.2 * _text_width(title)) + _GAP
    top: float = _GAP
    for module in modules:
        origins.append((left, top))
        top += module.layout.height + _GAP
    width = left + max((each.layout.width for each in modules), default=0) + _GAP
    height = max(blueprint.layout.height + 1.5 * _GAP, top)

    scale = 2 if width * height < _SHARP_UP_TO else 1
    image = Image.new("RGB", (round(scale * width), round(scale * height)), "white")
    for drawing, origin in zip([blueprint, *modules], origins, strict=True):
        drawing.paint(ImageDraw.Draw(image), origin, scale)
    file = io.BytesIO()
    image.save(file, "png", compress_level=1)
    return file.getvalue()
