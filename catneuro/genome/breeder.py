"""The five operations on graphs (Waris 9.2.1).

Each returns its graph unchanged when it finds nothing to do.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import networkx as nx
import numpy as np

from catneuro.genome.graph import Cell, Counters, Dense, Edge, Graph, Norm, Slot
from catneuro.genome.settings import SpaceSettings

Operation = Literal[
    "crossover", "add_node", "add_connection", "mutate_parameter", "toggle_connection"
]
OPERATIONS: tuple[Operation, ...] = get_args(Operation)


def split(graph: Graph, edge: Edge, cell: Cell, counters: Counters) -> Graph:
    """Disable an edge, and put a path through a new node in its place."""
    node = counters.new_node()
    edges = [
        replace(each, enabled=False) if each == edge else each for each in graph.edges
    ]
    edges += [
        counters.new_edge(edge.source, node),
        counters.new_edge(node, edge.target),
    ]
    return replace(graph, cells=graph.cells | {node: cell}, edges=tuple(edges))


def _joins_norms(graph: Graph, source: int, target: int) -> bool:
    return isinstance(graph.cells.get(source), Norm) and isinstance(
        graph.cells.get(target), Norm
    )


@dataclass(frozen=True)
class Breeder:
    """Applies the operations within one population's limits."""

    space: SpaceSettings
    species_count: int
    max_nodes: int  # inputs and output included
    counters: Counters
    rng: np.random.Generator

    def apply(
        self, operation: Operation, graph: Graph, mate: Graph, norms: Sequence[Graph]
    ) -> Graph:
        if operation == "crossover":
            return self.crossover(graph, mate)
        if operation == "mutate_parameter":
            return self.mutate_parameter(graph, norms)
        return getattr(self, operation)(graph)

    def is_full(self, graph: Graph) -> bool:
        return graph.node_count >= self.max_nodes

    def draw_cell(self, kind: type[Cell], samples: Sequence[Cell] = ()) -> Cell:
        genes = self.space.genes(kind, self.species_count).items()
        return kind(
            **{
                name: gene.draw(self.rng, [getattr(cell, name) for cell in samples])
                for name, gene in genes
            }
        )

    def toggle_connection(self, graph: Graph) -> Graph:
        """Switch one edge on or off, but never the last link between the inputs and the
        output.
        """
        for index in self.rng.permutation(len(graph.edges)):
            edges = list(graph.edges)
            edges[index] = replace(edges[index], enabled=not edges[index].enabled)
            toggled = replace(graph, edges=tuple(edges))
            if toggled.trimmed:
                return toggled
        return graph

    def add_connection(self, graph: Graph) -> Graph:
        """Join two unconnected nodes, from the earlier to the later in topological
        order.
        """
        digraph = graph.digraph()
        order = [
            node
            for node in nx.lexicographical_topological_sort(digraph)
            if node != graph.output
        ]
        missing = [
            (source, target)
            for source, target in itertools.combinations([*order, graph.output], 2)
            if target >= graph.inputs and not digraph.has_edge(source, target)
            if not _joins_norms(graph, source, target)
        ]
        if not missing:
            return graph
        return replace(
            graph,
            edges=(
                *graph.edges,
                self.counters.new_edge(*missing[self.rng.integers(len(missing))]),
            ),
        )

    def add_node(self, graph: Graph) -> Graph:
        """Split an enabled edge.

        A normalisation can only follow a dense cell, and never precede another.
        """
        if self.is_full(graph):
            return graph
        enabled = [edge for edge in graph.edges if edge.enabled]
        edge = enabled[self.rng.integers(len(enabled))]
        source = graph.cells.get(edge.source)
        target = graph.cells.get(edge.target)
        kind: type[Cell] = Dense if graph.learning_rate is None else Slot
        if isinstance(source, Dense) and not isinstance(target, Norm):
            kind = Norm if self.rng.random() < self.space.norm_probability else Dense
        return split(graph, edge, self.draw_cell(kind), self.counters)

    def mutate_parameter(self, graph: Graph, norms: Sequence[Graph]) -> Graph:
        """Redraw one working cell, the learning rate, the density and some of the
        recipe, as the `norms` have them.

        A cell's distribution is pinned to the innovation number of the oldest edge into
        it.
        """
        nodes = [node for node in graph.trimmed if node in graph.cells] or list(
            graph.cells
        )
        node = nodes[self.rng.integers(len(nodes))]
        anchor = next(
            (edge.innovation for edge in graph.edges if edge.target == node), None
        )
        samples = [
            other.cells[node]
            for other in norms
            if any(edge.innovation == anchor for edge in other.edges)
        ]
        mutated = replace(
            graph,
            cells=graph.cells
            | {node: self.draw_cell(type(graph.cells[node]), samples)},
        )
        if graph.learning_rate is None:
            return mutated
        rate = self.space.learning_rate.draw(
            self.rng, [other.learning_rate for other in norms]
        )
        recipes = self.space.recipes
        known = [other.recipe for other in norms if other.recipe]
        recipe = recipes.draw(self.rng, known, graph.recipe) if recipes else None
        density = self.space.density(self.rng, [other.density for other in norms])
        return replace(mutated, learning_rate=rate, recipe=recipe, density=density)

    def crossover(self, graph: Graph, mate: Graph) -> Graph:
        """The union of both, with the mate's version of the genes that they share.

        The mate's own genes are taken oldest first, leaving out nodes past the limit
        and edges that close a cycle. Of two edges between the same nodes the older
        stays.
        """
        room = max(0, self.max_nodes - graph.node_count)
        nodes = [*graph.cells, *sorted(mate.cells.keys() - graph.cells.keys())[:room]]
        cells = {node: mate.cells.get(node) or graph.cells[node] for node in nodes}
        edges = {(edge.source, edge.target): edge for edge in graph.edges}
        digraph = replace(graph, cells=cells).digraph()
        for edge in mate.edges:
            pair = edge.source, edge.target
            if pair in edges:
                edges[pair] = min(edge, edges[pair], key=lambda each: each.innovation)
            elif all(node in digraph for node in pair) and not nx.has_path(
                digraph, edge.target, edge.source
            ):
                edges[pair] = edge
                digraph.add_edge(*pair)
        ordered = tuple(sorted(edges.values(), key=lambda each: each.innovation))
        child = replace(mate, cells=cells, edges=ordered)
        return child if child.trimmed else graph
