"""Places the boxes and lines of a directed acyclic graph in rows, after Sugiyama.

The long edges that leave one box share a lane between the boxes below it, and each
turns off just above its target. A lane has a waypoint in each row that it passes.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

Point = tuple[float, float]
Node = Any  # a box's number, or a `_Waypoint`
Rows = list[list[Node]]

_BOX_GAP = 14
_LANE_GAP = 9
_PORT_GAP = 13
_MARGIN = 8
_LEAST_ROW_GAP = 30
_MOST_ROW_GAP = 76  # for lines that go far sideways
_SORTING_SWEEPS = 12
_PLACING_SWEEPS = 40
_LANE_PULL = 40.0  # how much harder a lane is pulled straight than any other line


class _Waypoint(NamedTuple):
    source: int
    row: int


class Line(NamedTuple):
    """A piece of an edge, which goes downwards. It has an arrow if it ends at a box."""

    start: Point
    end: Point
    has_arrow: bool


@dataclass(frozen=True)
class Layout:
    """The size of a drawing, and the places of its parts.

    Attributes:
        corners: The top left corner of each box.
        lines: For each box, the pieces of all the edges that leave it.
    """

    width: float
    height: float
    corners: dict[int, Point]
    lines: dict[int, list[Line]]


def _rows(digraph: nx.DiGraph) -> tuple[Rows, nx.DiGraph]:
    """The rows, and the graph with waypoints, whose edges each span one row."""
    row_of: dict[Node, int] = {}
    for row, nodes in enumerate(nx.topological_generations(digraph)):
        row_of |= dict.fromkeys(nodes, row)
    # A box that feeds more boxes than it reads goes as near to them as it can.
    for node in reversed(list(row_of)):
        if 0 < digraph.in_degree[node] < digraph.out_degree[node]:
            row_of[node] = min(row_of[target] for target in digraph[node]) - 1

    graph = nx.DiGraph()
    graph.add_nodes_from(digraph)
    for source, target in digraph.edges:
        passed = range(row_of[source] + 1, row_of[target])
        waypoints = [_Waypoint(source, row) for row in passed]
        nx.add_path(graph, [source, *waypoints, target])
        row_of |= {waypoint: waypoint.row for waypoint in waypoints}
    rows: Rows = [[] for _ in range(max(row_of.values()) + 1)]
    for node in graph:
        rows[row_of[node]].append(node)
    return rows, graph


def _crossings(rows: Rows, graph: nx.DiGraph) -> int:
    places = {node: place for row in rows for place, node in enumerate(row)}
    count = 0
    for row in rows[:-1]:
        edges = [(places[start], places[end]) for start, end in graph.edges(row)]
        starts, ends = np.array(edges).T
        count += int(((starts[:, None] < starts) & (ends[:, None] > ends)).sum())
    return count


def _untangled(rows: Rows, graph: nx.DiGraph) -> Rows:
    """The order with the fewest crossings that sorting by neighbours' places finds."""
    orders = []
    for sweep in range(_SORTING_SWEEPS):
        rows = [list(row) for row in rows]
        upwards = sweep % 2
        neighbours = graph.succ if upwards else graph.pred
        for fixed, row in itertools.pairwise(rows[::-1] if upwards else rows):
            places = {node: place for place, node in enumerate(fixed)}
            means = {}
            for node in row:
                total = sum(places[each] for each in neighbours[node])
                means[node] = total / len(neighbours[node])
            row.sort(key=means.__getitem__)
        orders.append(rows)
    return min(orders, key=lambda order: _crossings(order, graph))


def _pulls(graph: nx.DiGraph) -> dict[Node, dict[Node, float]]:
    """How hard each node is pulled towards each of its neighbours."""
    pulls: dict[Node, dict[Node, float]] = {node: {} for node in graph}
    for node in graph:
        for other in nx.all_neighbors(graph, node):
            in_lane = isinstance(node, _Waypoint) and isinstance(other, _Waypoint)
            pulls[node][other] = _LANE_PULL if in_lane else 1.0
    return pulls


def _straightening_pulls(graph: nx.DiGraph) -> dict[Node, dict[Node, float]]:
    """Pulls that leave the boxes in place, and put each waypoint below the last."""
    pulls = {}
    for node in graph:
        if isinstance(node, _Waypoint):
            (above,) = graph.pred[node]
            anchor = above if isinstance(above, _Waypoint) else node
            pulls[node] = {anchor: _LANE_PULL}
        else:
            pulls[node] = {node: 1.0}
    return pulls


def _centres(
    rows: Rows, graph: nx.DiGraph, widths: Mapping[Node, float]
) -> dict[Node, float]:
    """Each node's x, as near its neighbours as the order of its row allows.

    For one row, that is an isotonic regression.
    """
    centres: dict[Node, float] = {}
    packed = []  # each row, with its nodes' centres when they touch
    for row in rows:
        room = [
            widths[node] + _BOX_GAP if node in widths else _LANE_GAP for node in row
        ]
        offsets = np.cumsum(room) - np.divide(room, 2)
        packed.append((row, offsets))
        centres |= zip(row, offsets - sum(room) / 2, strict=True)

    sweeps = [_pulls(graph)] * _PLACING_SWEEPS + [_straightening_pulls(graph)]
    for sweep, pulls in enumerate(sweeps):
        for row, offsets in reversed(packed) if sweep % 2 else packed:
            weights = np.array([sum(pulls[node].values()) for node in row])
            pulled = [
                sum(pull * centres[other] for other, pull in pulls[node].items())
                for node in row
            ]
            shifts = isotonic_regression(pulled / weights - offsets, weights=weights).x
            centres |= zip(row, shifts + offsets, strict=True)
    left = min(centre - widths.get(node, 0) / 2 for node, centre in centres.items())
    return {node: float(centre - left + _MARGIN) for node, centre in centres.items()}


def _spans(
    rows: Rows,
    graph: nx.DiGraph,
    centres: Mapping[Node, float],
    sizes: Mapping[int, Point],
) -> dict[Node, Point]:
    """The top and the bottom of each node's row."""
    spans: dict[Node, Point] = {}
    top = bottom = float(_MARGIN)
    for row in rows:
        edges = graph.in_edges(row)
        if edges:
            reach = max(abs(centres[end] - centres[start]) for start, end in edges)
            top = bottom + min(max(20 + reach / 6, _LEAST_ROW_GAP), _MOST_ROW_GAP)
        bottom = top + max(sizes[node][1] for node in row if node in sizes)
        spans |= dict.fromkeys(row, (top, bottom))
    return spans


def _lines(
    graph: nx.DiGraph,
    centres: Mapping[Node, float],
    spans: Mapping[Node, Point],
    sizes: Mapping[int, Point],
) -> dict[int, list[Line]]:
    def box_of(node: Node) -> int:
        return node.source if isinstance(node, _Waypoint) else node

    lines: dict[int, list[Line]] = {node: [] for node in sizes}
    for node, (top, bottom) in spans.items():
        x = centres[node]
        width, height = sizes.get(node, (0, 0))
        sources = sorted(graph.pred[node], key=centres.__getitem__)
        spacing = min(_PORT_GAP, width / (len(sources) + 1))
        for place, source in enumerate(sources):
            start = (centres[source], spans[source][1])
            port = (x + spacing * (place - (len(sources) - 1) / 2), top)
            lines[box_of(source)].append(Line(start, port, node in sizes))
        # A line goes straight down to the bottom of its row before it turns.
        if graph[node] and top + height < bottom:
            lines[box_of(node)].append(Line((x, top + height), (x, bottom), False))
    return lines


def lay_out(digraph: nx.DiGraph, sizes: Mapping[int, Point]) -> Layout:
    """Lay out a graph in which all paths end at one node.

    `sizes` has the width and the height of each node's box.
    """
    widths: dict[Node, float] = {node: width for node, (width, _) in sizes.items()}
    rows, graph = _rows(digraph)
    rows = _untangled(rows, graph)
    centres = _centres(rows, graph, widths)
    spans = _spans(rows, graph, centres, sizes)
    right = max(centre + widths.get(node, 0) / 2 for node, centre in centres.items())
    bottom = max(bottom for _, bottom in spans.values())
    corners = {
        node: (centres[node] - widths[node] / 2, spans[node][0]) for node in sizes
    }
    lines = _lines(graph, centres, spans, sizes)
    return Layout(right + _MARGIN, bottom + _MARGIN, corners, lines)
