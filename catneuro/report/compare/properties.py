"""The structural properties of Waris's Table 9-5. Only what lies on a path from an
input to the output counts.
"""

from collections.abc import Mapping
from typing import NamedTuple

from catneuro.genome.graph import Graph, Slot
from catneuro.genome.lowering import Assembly


class Shape(NamedTuple):
    """`depth` is the number of edges on the longest path."""

    nodes: int
    edges: int
    depth: int


def _shape(graph: Graph, inner: Mapping[int, Shape]) -> Shape:
    depths: dict[int, int] = {}
    parts = [inner.get(node, Shape(1, 0, 0)) for node in graph.trimmed]
    for (node, sources), part in zip(graph.trimmed.items(), parts, strict=True):
        depths[node] = max(depths.get(source, 0) for source in sources) + 1 + part.depth
    read = [source for sources in graph.trimmed.values() for source in sources]
    nodes = len(set(read) - depths.keys()) + sum(part.nodes for part in parts)
    return Shape(
        nodes, len(read) + sum(part.edges for part in parts), depths[graph.output]
    )


def shape_of(assembly: Assembly) -> Shape:
    """With each of the blueprint's nodes replaced by its module, that module's input
    and output included.
    """
    blueprint = assembly.blueprint
    slots = {
        node: cell
        for node in blueprint.trimmed
        if isinstance(cell := blueprint.cells.get(node), Slot)
    }
    return _shape(
        blueprint,
        {
            node: _shape(assembly.modules[slot.species], {})
            for node, slot in slots.items()
        },
    )
