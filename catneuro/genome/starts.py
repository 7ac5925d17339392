"""The first generation. A population's graphs grow from one, so their genes align."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from catneuro.genome.breeder import Breeder, Operation, split
from catneuro.genome.graph import Edge, Graph, Join, Slot
from catneuro.network.values import Input
from catneuro.ops.cell import Cell

_DEEPEST = 4
_PERCEPTRON_DEPTHS = (3, 2, 4, 3, 1, 2)
_EMBEDDED_SHARE = 0.65
_RESIDUAL_SHARE = 0.5
_UNREAD_SHARE = 0.5
_WANDERING_PROBABILITY = 0.15  # of one more change
_EMBEDDING_SCALE = 0.05  # times the root of an input's width


def _insert(graph: Graph, edge: Edge, breeder: Breeder) -> Graph:
    if breeder.is_full(graph):
        return graph
    return split(graph, edge, Slot(0), breeder.counters)


def _stacks(shared: Graph, breeder: Breeder) -> list[Graph]:
    """Chains of one to four nodes."""
    stacks = [shared]
    for _ in range(_DEEPEST - 1):
        stacks.append(_insert(stacks[-1], stacks[-1].edges[-1], breeder))
    return stacks


def _with_training_genes(blueprint: Graph, breeder: Breeder) -> Graph:
    space = breeder.space
    rate = space.learning_rate.draw(breeder.rng)
    recipe = space.recipes.draw(breeder.rng) if space.recipes else None
    density = space.density(breeder.rng)
    return replace(blueprint, learning_rate=rate, recipe=recipe, density=density)


def _slot(species: int, scale: float, join: Join, breeder: Breeder) -> Slot:
    lowest, highest = breeder.space.scales
    return Slot(species, min(max(round(scale, 2), lowest), highest), join)


def _perceptrons(
    shared: Graph, inputs: Sequence[Input], count: int, breeder: Breeder
) -> list[Graph]:
    """For tables: stacks of like modules.

    Every second one leaves out the bins, and each optional input is left out by the
    toss of a coin. The deepest has a residual sum.
    """
    stacks = _stacks(shared, breeder)
    nodes = list(stacks[-1].cells)
    if len(nodes) == _DEEPEST and "sum" in breeder.space.joins:
        skip = breeder.counters.new_edge(nodes[0], nodes[-1])
        stacks[-1] = replace(stacks[-1], edges=(*stacks[-1].edges, skip))
    graphs = []
    for place in range(count):
        depth = _PERCEPTRON_DEPTHS[place // 2 % len(_PERCEPTRON_DEPTHS)]
        stack = stacks[depth - 1]
        species = int(breeder.rng.integers(breeder.species_count))
        slot = _slot(species, 1.0, breeder.space.joins[-1], breeder)
        unread = [
            node
            for node, each in enumerate(inputs)
            if (each.ordered and place % 2)
            or (each.optional and breeder.rng.random() < _UNREAD_SHARE)
        ]
        graph = replace(stack, cells=dict.fromkeys(stack.cells, slot)).without(unread)
        graphs.append(_with_training_genes(graph, breeder))
    return graphs


class _VariedStacks:
    """Stacks of modules, some with residual sums.

    Some also embed each input by a small module of the first species.
    """

    def __init__(self, shared: Graph, widths: Sequence[int], breeder: Breeder) -> None:
        self._breeder = breeder
        self._inputs = shared.inputs
        self._stacks = _stacks(shared, breeder)
        deepest = embedded = self._stacks[-1]
        self._embedded_widths: dict[int, int] = {}
        for edge in sorted(shared.edges[:-1], key=lambda edge: -widths[edge.source]):
            if not breeder.is_full(embedded):
                embedded = _insert(embedded, edge, breeder)
                self._embedded_widths[embedded.edges[-1].source] = widths[edge.source]
        self._input_edges = embedded.edges[: shared.inputs]
        self._embedding_edges = embedded.edges[len(deepest.edges) :]
        self._layers = list(deepest.cells)
        self._skips = [
            breeder.counters.new_edge(source, target)
            for source, target in itertools.combinations(self._layers, 2)
            if target > source + 1
        ]

    def _cells(self, stack: Graph, residual: bool) -> dict[int, Slot]:
        breeder = self._breeder
        joins = breeder.space.joins
        first = 1 if breeder.species_count > 1 else 0  # species 0 is for embeddings
        drawn = breeder.rng.integers(first, breeder.species_count, len(self._layers))
        if residual:
            return dict.fromkeys(
                stack.cells, _slot(int(drawn[0]), 1, joins[-1], breeder)
            )
        return {
            node: _slot(species, 2 ** breeder.rng.uniform(-0.5, 0.5), joins[0], breeder)
            for node, species in zip(stack.cells, drawn.tolist(), strict=False)
        }

    def blueprint(self, place: int) -> Graph:
        breeder = self._breeder
        stack = self._stacks[(place + 1) % len(self._stacks)]
        residual = breeder.rng.random() < _RESIDUAL_SHARE
        cells = self._cells(stack, residual)
        edges = stack.edges
        if breeder.rng.random() < _EMBEDDED_SHARE:
            join = breeder.space.joins[0]
            edges = self._input_edges + edges[self._inputs :] + self._embedding_edges
            for node, width in self._embedded_widths.items():
                cells[node] = _slot(0, _EMBEDDING_SCALE * width**0.5, join, breeder)
            cells[self._layers[0]] = replace(cells[self._layers[0]], join=join)
        if residual:
            edges += tuple(edge for edge in self._skips if edge.target in cells)
        return _with_training_genes(Graph(self._inputs, dict(cells), edges), breeder)


def first_blueprints(
    shared: Graph,
    inputs: Sequence[Input],
    count: int,
    varied: bool,
    breeder: Breeder,
) -> list[Graph]:
    """`count` blueprints grown from `shared`: of `varied` shapes, or all minimal."""
    if not varied:
        graphs = first_modules(shared, count, breeder)
        return [_with_training_genes(graph, breeder) for graph in graphs]
    if breeder.space.recipes:
        return _perceptrons(shared, inputs, count, breeder)
    stacks = _VariedStacks(shared, [each.width for each in inputs], breeder)
    return [stacks.blueprint(place) for place in range(count)]


def first_modules(shared: Graph, count: int, breeder: Breeder) -> list[Graph]:
    """Copies of `shared`, each with new cells."""

    def redrawn(cell: Cell) -> Cell:
        return breeder.draw_cell(
            Slot if isinstance(cell, Slot) else breeder.draw_kind()
        )

    return [
        replace(shared, cells={node: redrawn(c) for node, c in shared.cells.items()})
        for _ in range(count)
    ]


def wandered(graph: Graph, operations: Sequence[Operation], breeder: Breeder) -> Graph:
    """After blind changes, so that random search can reach all that evolution can."""
    changes = [each for each in operations if each != "crossover"]
    while changes and breeder.rng.random() < _WANDERING_PROBABILITY:
        change = changes[breeder.rng.integers(len(changes))]
        graph = breeder.apply(change, graph, graph, ())
    return graph
