"""Places for the boxes and lines of a directed acyclic graph, in rows from top to
bottom (after Sugiyama).

The long edges that leave one node share a lane between the boxes, and each turns off
just above its target.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

Point = tuple[float, float]

_BOX_GAP = 14
_LANE_GAP = 9
_PORT_GAP = 13
_MARGIN = 8
_ROW_GAPS = (30, 76)  # the least and the most, which is for lines that go far sideways
_SORTING_SWEEPS = 12
_PLACING_SWEEPS = 40
_LANE_PULL = 40.0  # how much more a lane wants to be straight than any other line


@dataclass(frozen=True)
class Layout:
    """A line is level with nothing between its points: it leaves each of them, and
    reaches the next, going down.
    """

    width: float
    height: float
    corners: dict[int, Point]  # top left
    # by source: from, to, and whether it ends at a box
    lines: dict[int, list[tuple[Point, Point, bool]]]


def _rows(digraph: nx.DiGraph) -> tuple[list[list[Any]], nx.DiGraph]:
    """The rows, and a graph with a stop in each row that a lane passes.

    A stop is its source and its row.
    """
    depth: dict[Any, int] = {
        node: at
        for at, row in enumerate(nx.topological_generations(digraph))
        for node in row
    }
    # a box that feeds several goes as near them as it can
    for node in reversed(list(depth)):
        if 0 < digraph.in_degree[node] < digraph.out_degree[node]:
            depth[node] = min(depth[target] for target in digraph[node]) - 1
    short = nx.DiGraph()
    short.add_nodes_from(digraph)
    for source, target in digraph.edges:
        stops = [
            (source, between) for between in range(depth[source] + 1, depth[target])
        ]
        nx.add_path(short, [source, *stops, target])
        depth |= {stop: stop[1] for stop in stops}
    return [
        [node for node in short if depth[node] == at]
        for at in range(max(depth.values()) + 1)
    ], short


def _crossings(rows: list[list[Any]], short: nx.DiGraph) -> int:
    places = {node: at for row in rows for at, node in enumerate(row)}
    count = 0
    for row in rows[:-1]:
        starts, ends = np.array(
            [(places[node], places[target]) for node in row for target in short[node]]
        ).T
        count += int(((starts[:, None] < starts) & (ends[:, None] > ends)).sum())
    return count


def _untangled(rows: list[list[Any]], short: nx.DiGraph) -> list[list[Any]]:
    """Sort each row by the mean place of its neighbours, downwards and upwards in turn,
    and keep the best order.
    """
    orders = []
    for sweep in range(_SORTING_SWEEPS):
        rows = [list(row) for row in rows]
        neighbours = short.succ if sweep % 2 else short.pred
        for fixed, row in itertools.pairwise(rows[::-1] if sweep % 2 else rows):
            places = {node: at for at, node in enumerate(fixed)}
            row.sort(
                key=lambda node: (
                    sum(places[each] for each in neighbours[node])
                    / len(neighbours[node])
                )
            )
        orders.append(rows)
    return min(orders, key=lambda order: _crossings(order, short))


def _centres(
    rows: list[list[Any]], short: nx.DiGraph, widths: Mapping[Any, float]
) -> dict[Any, float]:
    """Each as near its neighbours as the order of its row allows, which is an isotonic
    regression.
    """
    centres = dict[Any, float]()
    offsets = []
    for row in rows:
        room = np.array(
            [widths[node] + _BOX_GAP if node in widths else _LANE_GAP for node in row]
        )
        offsets.append(room.cumsum() - room / 2)
        centres |= dict(zip(row, offsets[-1] - room.sum() / 2, strict=True))
    pulls = {
        node: {
            each: 1.0 if node in widths or each in widths else _LANE_PULL
            for each in nx.all_neighbors(short, node)
        }
        for node in short
    }
    # in the last sweep, lanes follow only the stop above
    straight_on = {node: {node: 1.0} for node in widths}
    for node in short.nodes - widths.keys():
        (above,) = short.pred[node]
        straight_on[node] = {node if above in widths else above: _LANE_PULL}
    for sweep, drawn in enumerate([pulls] * _PLACING_SWEEPS + [straight_on]):
        for row, offset in list(zip(rows, offsets, strict=True))[
            :: -1 if sweep % 2 else 1
        ]:
            weights = np.array([sum(drawn[node].values()) for node in row])
            wanted = [
                sum(pull * centres[each] for each, pull in drawn[node].items())
                for node in row
            ] / weights
            centres |= dict(
                zip(
                    row,
                    isotonic_regression(wanted - offset, weights=weights).x + offset,
                    strict=True,
                )
            )
    left = min(centre - widths.get(node, 0) / 2 for node, centre in centres.items())
    return {node: float(centre - left + _MARGIN) for node, centre in centres.items()}


def lay_out(digraph: nx.DiGraph, sizes: Mapping[int, Point]) -> Layout:
    """`sizes` has each node's width and height. One node is the end of all paths."""
    widths: dict[Any, float] = {node: width for node, (width, _) in sizes.items()}
    rows, short = _rows(digraph)
    rows = _untangled(rows, short)
    centres = _centres(rows, short, widths)
    spans = dict[Any, Point]()
    bottom = 0.0
    for row in rows:
        reach = max(
            (
                abs(centres[node] - centres[each])
                for node in row
                for each in short.pred[node]
            ),
            default=None,
        )
        top = (
            _MARGIN
            if reach is None
            else bottom + float(np.clip(20 + reach / 6, *_ROW_GAPS))
        )
        bottom = top + max(sizes[node][1] for node in row if node in sizes)
        spans |= dict.fromkeys(row, (top, bottom))

    lines: dict[int, list[tuple[Point, Point, bool]]] = {node: [] for node in sizes}
    for node, (top, end) in spans.items():
        sources = sorted(short.pred[node], key=centres.__getitem__)
        x = centres[node]
        step = min(_PORT_GAP, widths.get(node, 0) / (len(sources) + 1))
        for at, source in enumerate(sources):
            start = (centres[source], spans[source][1])
            port = (x + step * (at - (len(sources) - 1) / 2), top)
            lines[source if source in sizes else source[0]].append(
                (start, port, node in sizes)
            )
        if (
            short[node]
            and (leaves := top + sizes[node][1] if node in sizes else top) < end
        ):
            lines[node if node in sizes else node[0]].append(
                ((x, leaves), (x, end), False)
            )
    width = (
        max(centre + widths.get(node, 0) / 2 for node, centre in centres.items())
        + _MARGIN
    )
    corners = {
        node: (centres[node] - widths[node] / 2, spans[node][0]) for node in sizes
    }
    return Layout(width, bottom + _MARGIN, corners, lines)
