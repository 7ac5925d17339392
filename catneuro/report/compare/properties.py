"""The structural properties of a network, as in Waris's Table 9-5.

Only what lies on a path from an input to the output counts.
"""

from collections.abc import Mapping
from typing import NamedTuple

from catneuro.genome.graph import Graph, Slot
from catneuro.genome.lowering import Assembly


class Shape(NamedTuple):
    """The size of a graph. `depth` is the number of edges on its longest path."""

    nodes: int
    edges: int
    depth: int


_ONE_NODE = Shape(nodes=1, edges=0, depth=0)


def _shape(graph: Graph, inner: Mapping[int, Shape]) -> Shape:
    """`inner` has the shapes of the graphs that stand in for some of its nodes."""
    nodes = 0
    edges = 0
    depths: dict[int, int] = {}
    inputs = set()
    for node, sources in graph.trimmed.items():
        part = inner.get(node, _ONE_NODE)
        nodes += part.nodes
        edges += len(sources) + part.edges
        depths[node] = max(depths.get(source, 0) for source in sources) + 1 + part.depth
        inputs |= {source for source in sources if source < graph.inputs}
    return Shape(nodes + len(inputs), edges, depths[graph.output])


def shape_of(assembly: Assembly) -> Shape:
    """With each slot replaced by its module, that module's ends included."""
    blueprint = assembly.blueprint
    modules = {}
    for node in blueprint.trimmed:
        cell = blueprint.cells.get(node)
        if isinstance(cell, Slot):
            modules[node] = _shape(assembly.modules[cell.species], {})
    return _shape(blueprint, modules)
