"""How far apart two graphs of one population are.

It is finer than NEAT's measure, since cells count too.
"""

from dataclasses import fields

from catneuro.genome.graph import Cell, Graph

_UNMATCHED_EDGE = 5.0


def _gene_distance(first: object, second: object) -> float:
    if (
        isinstance(first, int | float)
        and isinstance(second, int | float)
        and not isinstance(first, bool)
    ):
        return abs(first - second) / (first + second)
    return float(first != second)


def _cell_distance(first: Cell | None, second: Cell | None) -> float:
    """The mean over genes, so at most 1 between like cells.

    Sizes differ by their ratio, and the rest by 0 or 1.
    """
    if first == second:
        return 0.0
    if first is None or second is None:
        return 2.0
    if type(first) is not type(second) or getattr(first, "species", None) != getattr(
        second, "species", None
    ):
        return 1.0
    names = [field.name for field in fields(first) if field.name != "species"]
    return sum(
        _gene_distance(getattr(first, name), getattr(second, name)) for name in names
    ) / len(names)


def distance(first: Graph, second: Graph) -> float:
    """Edges are aligned by innovation number.

    A matched pair costs the difference in its switch and target cell.
    """
    others = {edge.innovation: edge for edge in second.edges}
    matched = [
        (edge, others[edge.innovation])
        for edge in first.edges
        if edge.innovation in others
    ]
    return _UNMATCHED_EDGE * (
        len(first.edges) + len(second.edges) - 2 * len(matched)
    ) + sum(
        (edge.enabled != other.enabled)
        + _cell_distance(first.cells.get(edge.target), second.cells.get(other.target))
        for edge, other in matched
    )
