"""The first generation. Each population's graphs are grown from one shared graph, so that their genes align."""

from collections.abc import Sequence
from dataclasses import replace

from catneuro.genome.graph import Cell, Edge, Graph, Slot
from catneuro.genome.operations import Breeder, split

_DEEPEST = 4
_PERCEPTRON_DEPTHS = (3, 2, 4, 3, 1, 2)
_EMBEDDED_SHARE = 0.35
_EMBEDDING_FROM_WIDTH = 20
_EMBEDDING_SCALE = 0.25


def _insert(graph: Graph, edge: Edge, breeder: Breeder) -> Graph:
    return graph if breeder.is_full(graph) else split(graph, edge, Slot(0), breeder.counters)


def _stacks(shared: Graph, breeder: Breeder) -> list[Graph]:
    stacks = [shared]
    for _ in range(_DEEPEST - 1):
        stacks.append(_insert(stacks[-1], stacks[-1].edges[-1], breeder))
    return stacks


def _with_genes(blueprint: Graph, breeder: Breeder) -> Graph:
    rate, recipes = breeder.space.learning_rate.draw(breeder.rng), breeder.space.recipes
    return replace(blueprint, learning_rate=rate, recipe=recipes.draw(breeder.rng) if recipes else None)


def _perceptrons(shared: Graph, bins: int | None, count: int, breeder: Breeder) -> list[Graph]:
    """For tables: stacks of like modules. Every second one leaves out the bins, and the deepest has a residual sum."""
    stacks, space, graphs = _stacks(shared, breeder), breeder.space, []
    nodes = list(stacks[-1].cells)
    if len(nodes) == _DEEPEST and "sum" in space.joins:
        stacks[-1] = replace(stacks[-1], edges=(*stacks[-1].edges, breeder.counters.new_edge(nodes[0], nodes[-1])))
    for place in range(count):
        depth = _PERCEPTRON_DEPTHS[place // 2 % len(_PERCEPTRON_DEPTHS)]
        shape, scale = stacks[depth - 1], min(max(1.0, space.scales[0]), space.scales[1])
        slot = Slot(int(breeder.rng.integers(breeder.species_count)), scale, space.joins[-1])
        edges = tuple(
            replace(edge, enabled=False) if edge.source == bins and place % 2 else edge for edge in shape.edges
        )
        graphs.append(_with_genes(replace(shape, cells=dict.fromkeys(shape.cells, slot), edges=edges), breeder))
    return graphs


def _shapes(shared: Graph, widths: Sequence[int], breeder: Breeder) -> tuple[list[Graph], list[Graph]]:
    """Stacks of modules, and the same stacks with a small module after each wide input."""
    stacks = _stacks(shared, breeder)
    deepest = embedded = stacks[-1]
    for edge in shared.edges[:-1]:
        if widths[edge.source] >= _EMBEDDING_FROM_WIDTH:
            embedded = _insert(embedded, edge, breeder)
    cells = {node: Slot(0, _EMBEDDING_SCALE) for node in embedded.cells.keys() - deepest.cells.keys()}
    inputs, added = embedded.edges[: shared.inputs], embedded.edges[len(deepest.edges) :]
    return stacks, [
        Graph(shared.inputs, stack.cells | cells, inputs + stack.edges[shared.inputs :] + added) for stack in stacks
    ]


def first_blueprints(
    shared: Graph, widths: Sequence[int], count: int, varied: bool, breeder: Breeder, bins: int | None = None
) -> list[Graph]:
    """`widths` are those of the inputs. `bins` is the input, if any, that only repeats another in binned form."""
    rng, (low, high) = breeder.rng, breeder.space.scales
    if varied and breeder.space.recipes:
        return _perceptrons(shared, bins, count, breeder)
    stacks, embedded = _shapes(shared, widths, breeder) if varied else ([shared], [shared])

    def drawn(cell: Cell) -> Slot:
        assert isinstance(cell, Slot)
        scale = round(min(max(cell.scale * 2 ** rng.uniform(-0.7, 0.7), low), high), 2)
        return Slot(int(rng.integers(breeder.species_count)), scale, breeder.space.joins[0])

    graphs = []
    for place in range(count):
        shape = (embedded if rng.random() < _EMBEDDED_SHARE else stacks)[(place + 1) % len(stacks)]
        cells: dict[int, Cell] = {node: drawn(cell) for node, cell in shape.cells.items()}
        graphs.append(_with_genes(replace(shape, cells=cells), breeder))
    return graphs


def first_modules(shared: Graph, count: int, breeder: Breeder) -> list[Graph]:
    return [
        replace(shared, cells={node: breeder.draw_cell(type(cell)) for node, cell in shared.cells.items()})
        for _ in range(count)
    ]
