"""A picture of a network: its blueprint from left to right, with each node's module written out in its box."""

import itertools
from typing import Any

import networkx as nx
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from catneuro.genome.graph import Dense, Norm, Slot
from catneuro.genome.lowering import Assembly, cell_name
from catneuro.genome.program import Embed, Program
from catneuro.report.page import COLORS

# Inches.
_COLUMN, _BOX_WIDTH, _LINE, _GAP = 2.6, 2.05, 0.17, 0.16
_LONGEST_NAME = 24
_GREY = "#6b7280"


def _module_lines(node: int, slot: Slot, assembly: Assembly, program: Program) -> list[str]:
    """Cells are numbered, and say where they read from unless that is just the line above."""
    module, joined = assembly.modules[slot.species], " + " if slot.join == "sum" else ", "
    labels = {0: "in"} | {each: str(place) for place, each in enumerate(module.trimmed, 1)}
    lines, previous = [f"species {slot.species + 1}" + (", sums" if slot.join == "sum" else "")], 0
    for place, (each, sources) in enumerate(module.trimmed.items()):
        cell, origin = module.cells.get(each), "" if sources == [previous] else " \N{LEFTWARDS ARROW} "
        origin += origin and joined.join(labels[source] for source in sources)
        if isinstance(cell, Dense):
            width, activation = program.shapes[cell_name(node, place)][0], cell.activation.replace("none", "linear")
            lines.append(f"{labels[each]}: dense {width}, {activation}{', gated' * cell.gated}{origin}")
        elif isinstance(cell, Norm):
            lines.append(f"{labels[each]}: {cell.over} norm{origin}")
        elif origin:
            lines.append(f"out{origin}")
        previous = each
    return lines


def _input_lines(node: int, program: Program) -> list[str]:
    unit = program.inputs[node]
    embeddings = [op for op in program.ops if isinstance(op, Embed) and op.sources == (unit.name,)]
    return [f"{unit.name[:_LONGEST_NAME]} ({unit.width})", *(f"each embedded in {op.width}" for op in embeddings)]


def _columns(digraph: nx.DiGraph) -> list[list[Any]]:
    """Layers in which an edge that spans several gets a place in each, so that it passes between the boxes."""
    depth = {node: number for number, layer in enumerate(nx.topological_generations(digraph)) for node in layer}
    for source, target in list(digraph.edges):
        stops = [(source, between) for between in range(depth[source] + 1, depth[target])]
        digraph.remove_edge(source, target)
        nx.add_path(digraph, [source, *stops, target])
        depth |= {stop: stop[1] for stop in stops}
    columns = [[node for node in digraph if depth[node] == number] for number in range(max(depth.values()) + 1)]
    for before, column in itertools.pairwise(columns):
        column.sort(key=lambda node: sum(map(before.index, digraph.pred[node])) / len(digraph.pred[node]))
    return columns


def draw_architecture(assembly: Assembly, program: Program, networks: int = 1) -> Figure:
    """`networks` is the size of the ensemble that it leads."""
    blueprint, digraph = assembly.blueprint, nx.DiGraph()
    used = sorted({source for sources in blueprint.trimmed.values() for source in sources if source < blueprint.inputs})
    digraph.add_nodes_from(used)
    digraph.add_edges_from((source, node) for node, sources in blueprint.trimmed.items() for source in sources)
    boxes: dict[Any, tuple[list[str], str]] = {node: (_input_lines(node, program), _GREY) for node in used}
    boxes[blueprint.output] = [f"output ({program.ops[-1].shape[0]})"], _GREY
    for node in blueprint.trimmed:
        if isinstance(slot := blueprint.cells.get(node), Slot):
            boxes[node] = _module_lines(node, slot, assembly, program), COLORS[slot.species % len(COLORS)]

    columns = _columns(digraph)
    heights = {node: _LINE * (len(boxes[node][0]) + 0.8) if node in boxes else 0.0 for node in digraph}
    totals = [sum(heights[node] + _GAP for node in column) for column in columns]
    width, height = _COLUMN * len(columns), max(totals) + 0.5
    centres: dict[Any, tuple[float, float]] = {}
    for number, (column, total) in enumerate(zip(columns, totals, strict=True)):
        top = (max(totals) + total) / 2
        for node in column:
            centres[node] = _COLUMN * (number + 0.5), top - (heights[node] + _GAP) / 2
            top -= heights[node] + _GAP

    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(-0.05, height - 0.05))
    axes.set_axis_off()
    title = f"{program.weight_count:,} weights" + f", the first of {networks} networks" * (networks > 1)
    axes.text(0.27, height - 0.3, title, fontsize=11, fontweight="bold")
    half = _BOX_WIDTH / 2
    for source, target in digraph.edges:
        (x0, y0), (x1, y1), style = centres[source], centres[target], "-|>" if target in boxes else "-"
        looks: dict[str, Any] = {
            "arrowstyle": style,
            "mutation_scale": 8,
            "shrinkA": 0,
            "shrinkB": 0,
            "color": _GREY,
            "lw": 0.8,
        }
        axes.add_patch(FancyArrowPatch((x0 + half, y0), (x1 - half, y1), **looks))
    for node, (x, y) in centres.items():
        if node not in boxes:
            axes.plot([x - half, x + half], [y, y], color=_GREY, lw=0.8)
            continue
        (lines, colour), corner = boxes[node], (x - half, y - heights[node] / 2)
        shape = "round,pad=0,rounding_size=0.06"
        axes.add_patch(FancyBboxPatch(corner, _BOX_WIDTH, heights[node], boxstyle=shape, fc=f"{colour}20", ec=colour))
        axes.text(x - half + 0.08, y, "\n".join(lines), fontsize=8, va="center", linespacing=1.45, parse_math=False)
    return figure
