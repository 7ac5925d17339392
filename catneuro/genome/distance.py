"""How far apart two graphs of one population are.

The measure is finer than NEAT's, since the cells count too.
"""

from dataclasses import fields

from catneuro.genome.graph import Graph, Slot
from catneuro.ops.cell import Cell

_UNMATCHED_EDGE = 5.0


def _gene_distance(first: object, second: object) -> float:
    """Sizes differ by their ratio, and all other genes by 0 or 1."""
    if first == second:
        return 0.0
    if isinstance(first, bool):
        return 1.0
    if isinstance(first, int | float) and isinstance(second, int | float):
        return abs(first - second) / (abs(first) + abs(second))
    return 1.0


def _cell_distance(first: Cell | None, second: Cell | None) -> float:
    """The mean over the genes, which is at most 1. None is the output."""
    if first == second:
        return 0.0
    if first is None or second is None:
        return 2.0
    if type(first) is not type(second):
        return 1.0
    names = [field.name for field in fields(first)]
    if isinstance(first, Slot) and isinstance(second, Slot):
        if first.species != second.species:
            return 1.0
        names.remove("species")
    genes = [_gene_distance(getattr(first, n), getattr(second, n)) for n in names]
    return sum(genes) / len(genes)


def distance(first: Graph, second: Graph) -> float:
    """Edges are aligned by their innovation numbers.

    A matched pair costs the difference in its switch and in its target's cell.
    """
    others = {edge.innovation: edge for edge in second.edges}
    matched = 0
    total = 0.0
    for edge in first.edges:
        if other := others.get(edge.innovation):
            cells = first.cells.get(edge.target), second.cells.get(other.target)
            matched += 1
            total += (edge.enabled != other.enabled) + _cell_distance(*cells)
    unmatched = len(first.edges) + len(second.edges) - 2 * matched
    return _UNMATCHED_EDGE * unmatched + total
