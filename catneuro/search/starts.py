"""The first generation. Each population's graphs are grown from one shared graph, so that their genes align."""

from collections.abc import Sequence
from dataclasses import replace

from catneuro.genome.graph import Cell, Edge, Graph, Slot
from catneuro.genome.operations import Breeder, split

_DEEPEST = 4
_EMBEDDED_SHARE = 0.35
_EMBEDDING_FROM_WIDTH = 20
_EMBEDDING_SCALE = 0.25


def _insert(graph: Graph, edge: Edge, breeder: Breeder) -> Graph:
    return graph if breeder.is_full(graph) else split(graph, edge, Slot(0), breeder.counters)


def _shapes(shared: Graph, widths: Sequence[int], breeder: Breeder) -> tuple[list[Graph], list[Graph]]:
    """Stacks of modules, and the same stacks with a small module after each wide input."""
    stacks = [shared]
    for _ in range(_DEEPEST - 1):
        stacks.append(_insert(stacks[-1], stacks[-1].edges[-1], breeder))
    deepest = embedded = stacks[-1]
    for edge in shared.edges[:-1]:
        if widths[edge.source] >= _EMBEDDING_FROM_WIDTH:
            embedded = _insert(embedded, edge, breeder)
    cells = {node: Slot(0, _EMBEDDING_SCALE) for node in embedded.cells.keys() - deepest.cells.keys()}
    inputs, added = embedded.edges[: shared.inputs], embedded.edges[len(deepest.edges) :]
    return stacks, [
        Graph(shared.inputs, stack.cells | cells, inputs + stack.edges[shared.inputs :] + added) for stack in stacks
    ]


def first_blueprints(shared: Graph, widths: Sequence[int], count: int, varied: bool, breeder: Breeder) -> list[Graph]:
    """`widths` are those of the inputs."""
    rng, (low, high) = breeder.rng, breeder.space.scales
    stacks, embedded = _shapes(shared, widths, breeder) if varied else ([shared], [shared])

    def drawn(cell: Cell) -> Slot:
        assert isinstance(cell, Slot)
        scale = round(min(max(cell.scale * 2 ** rng.uniform(-0.7, 0.7), low), high), 2)
        return Slot(int(rng.integers(breeder.species_count)), scale, breeder.space.joins[0])

    graphs = []
    for place in range(count):
        shape = (embedded if rng.random() < _EMBEDDED_SHARE else stacks)[(place + 1) % len(stacks)]
        cells: dict[int, Cell] = {node: drawn(cell) for node, cell in shape.cells.items()}
        graphs.append(replace(shape, cells=cells, learning_rate=breeder.space.learning_rate.draw(rng)))
    return graphs


def first_modules(shared: Graph, count: int, breeder: Breeder) -> list[Graph]:
    return [
        replace(shared, cells={node: breeder.draw_cell(type(cell)) for node, cell in shared.cells.items()})
        for _ in range(count)
    ]
