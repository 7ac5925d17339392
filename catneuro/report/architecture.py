"""Drawings of a network: its blueprint from the inputs down to the output, and each of
its modules.
"""

import functools
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import networkx as nx
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from catneuro.genome.graph import Graph, Slot
from catneuro.genome.lowering import Assembly, cell_name, embedded_name, species_used
from catneuro.network.values import Input
from catneuro.report.charts import element
from catneuro.report.network.layout import Point, lay_out
from catneuro.report.page import COLORS

# In pixels of the page.
_TEXT = 12
_LETTER = 7.0
_LINE = 15
_PADDING = 6
_ARROW = 6
_SMALLEST_SCALE = 0.7  # below which a drawing scrolls sideways
_SHARP_UP_TO = 3e6  # the area of a picture that is still drawn at twice the size

_GREY, _INK = COLORS[-2:]


@dataclass(frozen=True)
class Architecture:
    """An assembly as it was built.

    `widths` are those of its network's operations, by name.
    """

    assembly: Assembly
    inputs: Sequence[Input]
    widths: Mapping[str, int]
    kept: float | None = None  # share of its connections, if it is pruned


class _Box(NamedTuple):
    lines: list[str]
    color: str = _GREY

    @property
    def size(self) -> Point:
        return (
            _LETTER * max(map(len, self.lines)) + 3 * _PADDING,
            _LINE * len(self.lines) + 2 * _PADDING,
        )


def _tint(color: str) -> str:
    return "#" + "".join(
        f"{round(255 - 0.12 * (255 - part)):02x}" for part in ImageColor.getrgb(color)
    )


def _curve(start: Point, end: Point, arrow: bool) -> list[Point]:
    """The four points of a Bézier curve that stops short of its arrowhead."""
    x0, y0 = start
    x1 = end[0]
    y1 = end[1] - _ARROW * arrow
    return [(x0, y0), (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]


def _arrowhead(x: float, y: float) -> list[Point]:
    return [(x, y), (x - _ARROW / 2, y - _ARROW - 1), (x + _ARROW / 2, y - _ARROW - 1)]


def _listed(points: Sequence[Point]) -> list[str]:
    return [f"{x:.1f},{y:.1f}" for x, y in points]


class Drawing:
    """One graph, with a box for each node that lies on a path from an input to the
    output.
    """

    def __init__(self, title: str, graph: Graph, boxes: dict[int, _Box]) -> None:
        edges = [
            (source, node)
            for node, sources in graph.trimmed.items()
            for source in sources
        ]
        digraph = nx.DiGraph(sorted(edges))
        self.title = title
        self._boxes = {node: boxes[node] for node in digraph}
        self.layout = lay_out(
            digraph, {node: box.size for node, box in self._boxes.items()}
        )

    def _texts(self, node: int) -> Iterator[tuple[str, Point]]:
        """Each line, with the middle of its baseline."""
        x, y = self.layout.corners[node]
        box = self._boxes[node]
        for number, line in enumerate(box.lines, 1):
            yield line, (x + box.size[0] / 2, y + _PADDING + _LINE * number - 3.5)

    def svg(self) -> Element:
        """A node and the lines that leave it are one group, which the page highlights
        under the pointer.
        """
        groups = []
        width = round(self.layout.width)
        height = round(self.layout.height)
        for node, box in self._boxes.items():
            x, y = self.layout.corners[node]
            lines = self.layout.lines[node]
            curves = "".join(
                "M{}C{} {} {}".format(*_listed(_curve(*line))) for line in lines
            )
            heads = "".join(
                "M{}L{} {}z".format(*_listed(_arrowhead(*end)))
                for _, end, arrow in lines
                if arrow
            )
            place = {
                "x": f"{x:.1f}",
                "y": f"{y:.1f}",
                "width": box.size[0],
                "height": box.size[1],
            }
            shapes = [
                element("path", d=curves),
                element("path", d=heads, class_="heads"),
            ]
            shapes.append(element("rect", **place, rx=6, fill=_tint(box.color)))
            texts = (
                element("text", line, x=f"{a:.1f}", y=f"{b:.1f}")
                for line, (a, b) in self._texts(node)
            )
            groups.append(element("g", *shapes, *texts, color=box.color))
        style = f"width:{width}px;min-width:{_SMALLEST_SCALE * width:.0f}px;font-size:{_TEXT}px"
        return element(
            "svg", *groups, viewBox=f"0 0 {width} {height}", style=style, class_="graph"
        )

    def paint(self, draw: ImageDraw.ImageDraw, origin: Point, scale: int) -> None:
        def placed(points: Any) -> Any:
            return (scale * (np.array(points) + origin)).ravel().tolist()

        t = np.linspace(0, 1, 17)[:, None]
        along = np.hstack(
            [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
        )
        draw.text(placed((8, -8)), self.title, _INK, _font(scale * (_TEXT + 3)), "ls")
        for node, box in self._boxes.items():
            for start, end, arrow in self.layout.lines[node]:
                draw.line(placed(along @ _curve(start, end, arrow)), box.color, scale)
                if arrow:
                    draw.polygon(placed(_arrowhead(*end)), box.color)
            corner = np.array(self.layout.corners[node])
            looks = 6 * scale, _tint(box.color), box.color, scale
            draw.rounded_rectangle(
                np.round(placed([corner, corner + box.size])).tolist(), *looks
            )
            for line, point in self._texts(node):
                draw.text(placed(point), line, _INK, _font(scale * _TEXT), "ms")


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _color(species: int) -> str:
    return COLORS[species % (len(COLORS) - 2)]


def _slot_box(node: int, slot: Slot, network: Architecture) -> _Box:
    module = network.assembly.modules[slot.species]
    lines = [f"module {slot.species + 1}"]
    sources = network.assembly.blueprint.trimmed[node]
    learned = [each for each in sources if each >= len(network.inputs)]
    if slot.join == "sum" and len(learned) > 1:
        lines.append("sums modules")
    for place, each in enumerate(module.trimmed):
        if cell := module.cells.get(each):
            lines += cell.describe_built(cell_name(node, place), network.widths)
    return _Box(lines, _color(slot.species))


def _input_box(source: Input, network: Architecture) -> _Box:
    shape = " by ".join(f"{length:,}" for length in source.shape)
    lines = [source.name, f"{shape} wide" if len(source.shape) == 1 else shape]
    if embedded := network.widths.get(embedded_name(source)):
        lines.append(f"embedded in {embedded:,}")
    return _Box(lines)


def _blueprint(network: Architecture, title: str) -> Drawing:
    blueprint = network.assembly.blueprint
    boxes = {
        node: _input_box(each, network) for node, each in enumerate(network.inputs)
    }
    output = f"dense {network.widths.get('output', '')}".strip()
    boxes[blueprint.output] = _Box(["output", output])
    for node in blueprint.trimmed:
        if isinstance(slot := blueprint.cells.get(node), Slot):
            boxes[node] = _slot_box(node, slot, network)
    return Drawing(title, blueprint, boxes)


def _module(species: int, module: Graph) -> Drawing:
    boxes = {0: _Box(["in"]), module.output: _Box(["out"])}
    for node, cell in module.cells.items():
        boxes[node] = _Box(cell.describe(), _color(species))
    return Drawing(f"Module {species + 1}", module, boxes)


def drawings(network: Architecture, title: str = "Blueprint") -> list[Drawing]:
    """The blueprint, then the modules that it uses."""
    assembly = network.assembly
    modules = [
        _module(species, assembly.modules[species])
        for species in species_used(assembly.blueprint)
    ]
    return [_blueprint(network, title), *modules]


def picture(network: Architecture, title: str) -> bytes:
    """A PNG file, with the modules in a column beside the blueprint."""
    blueprint, *modules = drawings(network, title)
    left = max(blueprint.layout.width, 1.2 * _LETTER * len(title)) + 40
    gap = 40
    tops = np.cumsum([gap, *(each.layout.height + gap for each in modules)]).tolist()
    width = left + max((each.layout.width for each in modules), default=0) + gap
    height = max(blueprint.layout.height + 1.5 * gap, tops[-1])
    scale = 2 if width * height < _SHARP_UP_TO else 1
    image = Image.new("RGB", (round(scale * width), round(scale * height)), "white")
    file = io.BytesIO()
    for each, origin in zip(
        [blueprint, *modules], [(12, gap), *((left, top) for top in tops)], strict=False
    ):
        each.paint(ImageDraw.Draw(image), origin, scale)
    image.save(file, "png", compress_level=1)
    return file.getvalue()
