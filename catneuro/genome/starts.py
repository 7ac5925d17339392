"""The first generation.

Each population's graphs are grown from one shared graph, so that their genes align.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from catneuro.genome.breeder import Breeder, Operation, split
from catneuro.genome.graph import Edge, Graph, Join, Slot

_DEEPEST = 4
_PERCEPTRON_DEPTHS = (3, 2, 4, 3, 1, 2)
_EMBEDDED_SHARE = 0.65
_RESIDUAL_SHARE = 0.5
_WANDERING_PROBABILITY = 0.15  # of one more change
_EMBEDDING_SCALE = 0.05  # times the root of an input's width


def _insert(graph: Graph, edge: Edge, breeder: Breeder) -> Graph:
    return (
        graph
        if breeder.is_full(graph)
        else split(graph, edge, Slot(0), breeder.counters)
    )


def _stacks(shared: Graph, breeder: Breeder) -> list[Graph]:
    stacks = [shared]
    for _ in range(_DEEPEST - 1):
        stacks.append(_insert(stacks[-1], stacks[-1].edges[-1], breeder))
    return stacks


def _with_genes(blueprint: Graph, breeder: Breeder) -> Graph:
    rate = breeder.space.learning_rate.draw(breeder.rng)
    recipes = breeder.space.recipes
    recipe = recipes.draw(breeder.rng) if recipes else None
    return replace(
        blueprint,
        learning_rate=rate,
        recipe=recipe,
        density=breeder.space.density(breeder.rng),
    )


def _perceptrons(
    shared: Graph, bins: int | None, count: int, breeder: Breeder
) -> list[Graph]:
    """For tables: stacks of like modules.

    Every second one leaves out the bins, and the deepest has a residual sum.
    """
    stacks = _stacks(shared, breeder)
    space = breeder.space
    graphs = []
    nodes = list(stacks[-1].cells)
    if len(nodes) == _DEEPEST and "sum" in space.joins:
        stacks[-1] = replace(
            stacks[-1],
            edges=(*stacks[-1].edges, breeder.counters.new_edge(nodes[0], nodes[-1])),
        )
    for place in range(count):
        depth = _PERCEPTRON_DEPTHS[place // 2 % len(_PERCEPTRON_DEPTHS)]
        shape = stacks[depth - 1]
        scale = min(max(1.0, space.scales[0]), space.scales[1])
        slot = Slot(
            int(breeder.rng.integers(breeder.species_count)), scale, space.joins[-1]
        )
        edges = tuple(
            replace(edge, enabled=False) if edge.source == bins and place % 2 else edge
            for edge in shape.edges
        )
        graphs.append(
            _with_genes(
                replace(shape, cells=dict.fromkeys(shape.cells, slot), edges=edges),
                breeder,
            )
        )
    return graphs


def _networks(
    shared: Graph, widths: Sequence[int], count: int, breeder: Breeder
) -> list[Graph]:
    """Stacks of modules.

    Some have residual sums, and some a small module of the first species after each
    input.
    """
    rng = breeder.rng
    space = breeder.space
    stacks = _stacks(shared, breeder)
    embedded = stacks[-1]
    input_of = {}
    for edge in sorted(shared.edges[:-1], key=lambda edge: -widths[edge.source]):
        if not breeder.is_full(embedded):
            embedded = _insert(embedded, edge, breeder)
            input_of[embedded.edges[-1].source] = edge.source
    first_edges = embedded.edges[: shared.inputs]
    added = embedded.edges[len(stacks[-1].edges) :]
    layers = list(stacks[-1].cells)
    skips = [
        breeder.counters.new_edge(*pair)
        for pair in itertools.combinations(layers, 2)
        if pair[1] > pair[0] + 1
    ]

    def slot(species: int, scale: float, join: Join) -> Slot:
        return Slot(
            species, round(min(max(scale, space.scales[0]), space.scales[1]), 2), join
        )

    graphs = []
    for place in range(count):
        stack = stacks[(place + 1) % len(stacks)]
        residual = rng.random() < _RESIDUAL_SHARE
        edges = stack.edges
        species = rng.integers(
            breeder.species_count > 1, breeder.species_count, len(layers)
        ).tolist()
        cells = {
            node: slot(species[0], 1, space.joins[-1])
            if residual
            else slot(kind, 2 ** rng.uniform(-0.5, 0.5), space.joins[0])
            for node, kind in zip(stack.cells, species, strict=False)
        }
        if rng.random() < _EMBEDDED_SHARE:
            edges = first_edges + edges[shared.inputs :] + added
            cells |= {
                node: slot(0, _EMBEDDING_SCALE * widths[unit] ** 0.5, space.joins[0])
                for node, unit in input_of.items()
            }
            cells[layers[0]] = replace(cells[layers[0]], join=space.joins[0])
        edges += tuple(edge for edge in skips if residual and edge.target in cells)
        graphs.append(_with_genes(Graph(shared.inputs, dict(cells), edges), breeder))
    return graphs


def first_blueprints(
    shared: Graph,
    widths: Sequence[int],
    count: int,
    varied: bool,
    breeder: Breeder,
    bins: int | None = None,
) -> list[Graph]:
    """`widths` are those of the inputs.

    `bins` is the input, if any, that only repeats another in binned form.
    """
    if not varied:
        return [
            _with_genes(graph, breeder)
            for graph in first_modules(shared, count, breeder)
        ]
    return (
        _perceptrons(shared, bins, count, breeder)
        if breeder.space.recipes
        else _networks(shared, widths, count, breeder)
    )


def first_modules(shared: Graph, count: int, breeder: Breeder) -> list[Graph]:
    return [
        replace(
            shared,
            cells={
                node: breeder.draw_cell(type(cell))
                for node, cell in shared.cells.items()
            },
        )
        for _ in range(count)
    ]


def wandered(graph: Graph, operations: Sequence[Operation], breeder: Breeder) -> Graph:
    """After a geometric number of blind changes, so that random search can reach all
    that evolution can.
    """
    changes = [each for each in operations if each != "crossover"]
    while changes and breeder.rng.random() < _WANDERING_PROBABILITY:
        graph = breeder.apply(
            changes[breeder.rng.integers(len(changes))], graph, graph, ()
        )
    return graph
