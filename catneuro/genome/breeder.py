"""The five operations on graphs (Waris 9.2.1).

Each returns its graph unchanged when it finds nothing to do.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import networkx as nx
import numpy as np

from catneuro.genome.graph import Counters, Edge, Graph, Slot
from catneuro.genome.settings import SpaceSettings
from catneuro.ops.cell import Cell
from catneuro.ops.dense import Dense
from catneuro.ops.norm import Norm

Operation = Literal[
    "crossover", "add_node", "add_connection", "mutate_parameter", "toggle_connection"
]
OPERATIONS: tuple[Operation, ...] = get_args(Operation)

_NEW_KIND_PROBABILITY = 0.25  # that a layer whose genes are redrawn may change its kind


def split(graph: Graph, edge: Edge, cell: Cell, counters: Counters) -> Graph:
    """Disable an edge, and put a path through a new node in its place."""
    node = counters.new_node()
    edges = [
        replace(each, enabled=False) if each == edge else each for each in graph.edges
    ]
    edges.append(counters.new_edge(edge.source, node))
    edges.append(counters.new_edge(node, edge.target))
    return replace(graph, cells=graph.cells | {node: cell}, edges=tuple(edges))


def _joins_norms(graph: Graph, source: int, target: int) -> bool:
    return all(isinstance(graph.cells.get(node), Norm) for node in (source, target))


@dataclass(frozen=True)
class Breeder:
    """Applies the operations within one population's limits.

    `max_nodes` counts a graph's inputs and its output too.
    """

    space: SpaceSettings
    species_count: int
    max_nodes: int
    counters: Counters
    rng: np.random.Generator

    def apply(
        self, operation: Operation, graph: Graph, mate: Graph, norms: Sequence[Graph]
    ) -> Graph:
        """`norms` are good graphs, near whose genes new ones are drawn."""
        if operation == "crossover":
            return self.crossover(graph, mate)
        if operation == "mutate_parameter":
            return self.mutate_parameter(graph, norms)
        return getattr(self, operation)(graph)

    def is_full(self, graph: Graph) -> bool:
        return graph.node_count >= self.max_nodes

    def _chances(
        self, before: Cell | None = None, after: Cell | None = None
    ) -> dict[type[Cell], float]:
        """The kinds of cell, other than dense layers, that a module may have there."""
        kinds = Cell.kinds().values()
        chances = {kind: kind.chance(self.space, before, after) for kind in kinds}
        return {kind: chance for kind, chance in chances.items() if chance > 0}

    def draw_kind(
        self, before: Cell | None = None, after: Cell | None = None
    ) -> type[Cell]:
        """The kind of a module's new cell between those two."""
        if chances := self._chances(before, after):
            point = self.rng.random() * max(1, sum(chances.values()))
            for kind, chance in chances.items():
                point -= chance
                if point < 0:
                    return kind
        return Dense

    def draw_cell(self, kind: type[Cell], samples: Sequence[Cell] = ()) -> Cell:
        alike = [cell for cell in samples if type(cell) is kind]
        genes = {
            name: gene.draw(self.rng, [getattr(cell, name) for cell in alike])
            for name, gene in self.space.genes(kind, self.species_count).items()
        }
        return kind(**genes)

    def toggle_connection(self, graph: Graph) -> Graph:
        """Switch one edge on or off, but never the last link to the output."""
        for index in self.rng.permutation(len(graph.edges)):
            edges = list(graph.edges)
            edges[index] = replace(edges[index], enabled=not edges[index].enabled)
            toggled = replace(graph, edges=tuple(edges))
            if toggled.trimmed:
                return toggled
        return graph

    def add_connection(self, graph: Graph) -> Graph:
        """Join two unconnected nodes, from the earlier to the later."""
        digraph = graph.digraph()
        order = list(nx.lexicographical_topological_sort(digraph))
        order.remove(graph.output)
        missing = [
            (source, target)
            for source, target in itertools.combinations([*order, graph.output], 2)
            if target >= graph.inputs
            and not digraph.has_edge(source, target)
            and not _joins_norms(graph, source, target)
        ]
        if not missing:
            return graph
        source, target = missing[self.rng.integers(len(missing))]
        edge = self.counters.new_edge(source, target)
        return replace(graph, edges=(*graph.edges, edge))

    def add_node(self, graph: Graph) -> Graph:
        """Split an enabled edge."""
        if self.is_full(graph):
            return graph
        enabled = [edge for edge in graph.edges if edge.enabled]
        edge = enabled[self.rng.integers(len(enabled))]
        kind: type[Cell] = Slot
        if graph.learning_rate is None:
            before = graph.cells.get(edge.source)
            after = graph.cells.get(edge.target)
            kind = self.draw_kind(before, after)
        return split(graph, edge, self.draw_cell(kind), self.counters)

    def mutate_parameter(self, graph: Graph, norms: Sequence[Graph]) -> Graph:
        """Redraw one working cell, and a blueprint's genes for its training."""
        working = [node for node in graph.trimmed if node in graph.cells]
        nodes = working or list(graph.cells)
        node = nodes[self.rng.integers(len(nodes))]
        cell = self._redrawn(graph, node, norms)
        graph = replace(graph, cells=graph.cells | {node: cell})
        if graph.learning_rate is None:
            return graph
        rates = [other.learning_rate for other in norms]
        rate = self.space.learning_rate.draw(self.rng, rates)
        recipe = None
        if self.space.recipes:
            recipes = [other.recipe for other in norms if other.recipe]
            recipe = self.space.recipes.draw(self.rng, recipes, graph.recipe)
        density = self.space.density(self.rng, [other.density for other in norms])
        return replace(graph, learning_rate=rate, recipe=recipe, density=density)

    def _redrawn(self, graph: Graph, node: int, norms: Sequence[Graph]) -> Cell:
        """Its genes follow the `norms` that share the oldest edge into the node."""
        incoming = (edge.innovation for edge in graph.edges if edge.target == node)
        anchor = next(incoming, None)
        samples = [
            other.cells[node]
            for other in norms
            if any(edge.innovation == anchor for edge in other.edges)
        ]
        kind = type(graph.cells[node])
        layers = self._chances()  # kinds that can stand anywhere, as dense layers can
        may_change = bool(layers) and kind in (Dense, *layers)
        if may_change and self.rng.random() < _NEW_KIND_PROBABILITY:
            kind = self.draw_kind()
        return self.draw_cell(kind, samples)

    def crossover(self, graph: Graph, mate: Graph) -> Graph:
        """The union of both, with the mate's version of the genes that they share.

        The mate's own genes are taken oldest first. Nodes past the limit and edges that
        would close a cycle are left out. Of two edges between the same nodes, the older
        one stays.
        """
        room = max(0, self.max_nodes - graph.node_count)
        new_nodes = sorted(mate.cells.keys() - graph.cells.keys())[:room]
        cells = {
            node: mate.cells.get(node) or graph.cells[node]
            for node in (*graph.cells, *new_nodes)
        }
        edges = {(edge.source, edge.target): edge for edge in graph.edges}
        digraph = replace(graph, cells=cells).digraph()
        for edge in mate.edges:
            pair = (edge.source, edge.target)
            both_there = edge.source in digraph and edge.target in digraph
            if pair in edges:
                edges[pair] = min(edge, edges[pair], key=lambda each: each.innovation)
            elif both_there and not nx.has_path(digraph, edge.target, edge.source):
                edges[pair] = edge
                digraph.add_edge(*pair)
        ordered = tuple(sorted(edges.values(), key=lambda each: each.innovation))
        child = replace(mate, cells=cells, edges=ordered)
        return child if child.trimmed else graph
