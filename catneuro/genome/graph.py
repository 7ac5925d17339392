"""Blueprint and module graphs. They are frozen values that pydantic takes to JSON."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import networkx as nx

from catneuro.ops.cell import Cell

Join = Literal["concatenate", "sum"]
Reduction = Literal["stride", "max", "mean"]
Schedule = Literal["anneal", "cosine", "plateau", "constant"]


@dataclass(frozen=True)
class Slot(Cell):
    """A blueprint's node: a place for a module of some species.

    Attributes:
        species: The number of the species.
        scale: A factor on the module's widths.
        join: How the node, and each node of its module, combines its sources.
    """

    kind = "slot"

    species: int
    scale: float = 1.0
    join: Join = "concatenate"


@dataclass(frozen=True)
class Stage(Slot):
    """A slot in a network for signals, which may also shorten the signal.

    Attributes:
        stride: The factor by which it shortens each axis.
        reduction: Whether it does so by the stride of the module's first convolution,
            or by pooling after the module.
        dilation: How far apart the taps of the module's convolutions are.
        residual: Whether the module's input is added to its output.
    """

    kind = "stage"

    stride: int = 1
    reduction: Reduction = "stride"
    dilation: int = 1
    residual: bool = False

    def describe(self) -> list[str]:
        lines = ["stage"]
        if self.stride > 1:
            how = "stride" if self.reduction == "stride" else f"{self.reduction} pool"
            lines.append(f"{how} {self.stride}")
        if self.dilation > 1:
            lines.append(f"dilation {self.dilation}")
        if self.residual:
            lines.append("residual")
        return lines


@dataclass(frozen=True)
class Recipe:
    """A blueprint's genes for its training, and for how it reads bins and categories.

    Attributes:
        dropout: The rate of the dropout after every dense layer.
        weight_decay: AdamW's weight decay.
        schedule: How the learning rate changes.
        bin_step: How many of a number's bins are merged into one.
        bin_width: The width of a binned number's embedding.
        category_width: The width of a category's embedding.
    """

    dropout: float = 0.0
    weight_decay: float = 0.0
    schedule: Schedule = "anneal"
    bin_step: int = 1
    bin_width: int = 4
    category_width: int = 4


@dataclass(frozen=True)
class Edge:
    """`innovation` numbers it within its population, so that relatives align (NEAT)."""

    innovation: int
    source: int
    target: int
    enabled: bool = True


@dataclass(frozen=True)
class Graph:
    """A blueprint or a module.

    It has no cycle, even with its disabled edges, and always has an enabled path from
    some input to the output.

    Attributes:
        inputs: The inputs are the nodes below this number, which is the output's.
        cells: The cell of every other node.
        edges: In the order of their innovation numbers.
        learning_rate: Only a blueprint has one.
        recipe: Only a blueprint has one, and only if its space has recipes.
        density: The share of the connections that pruning keeps.
    """

    inputs: int
    cells: dict[int, Cell]
    edges: tuple[Edge, ...]
    learning_rate: float | None = None
    recipe: Recipe | None = None
    density: float = 1.0

    @property
    def output(self) -> int:
        return self.inputs

    @property
    def node_count(self) -> int:
        return self.inputs + 1 + len(self.cells)

    def without(self, inputs: Collection[int]) -> "Graph":
        """The graph that does not read those inputs."""
        edges = tuple(
            replace(edge, enabled=False) if edge.source in inputs else edge
            for edge in self.edges
        )
        return replace(self, edges=edges)

    def digraph(self) -> nx.DiGraph:
        digraph = nx.DiGraph()
        digraph.add_nodes_from([*range(self.inputs + 1), *self.cells])
        digraph.add_edges_from((edge.source, edge.target) for edge in self.edges)
        return digraph

    @cached_property
    def trimmed(self) -> dict[int, list[int]]:
        """The sources of each working cell and of the output, in topological order.

        Only what lies on an enabled path from an input to the output is there.
        """
        pairs = tuple((edge.source, edge.target) for edge in self.edges if edge.enabled)
        return _trimmed(self.inputs, pairs)


@lru_cache(maxsize=1024)  # relatives mostly differ in their cells alone
def _trimmed(inputs: int, pairs: tuple[tuple[int, int], ...]) -> dict[int, list[int]]:
    output = inputs
    digraph = nx.DiGraph()
    digraph.add_nodes_from(range(inputs + 1))
    digraph.add_edges_from(pairs)
    layers = nx.bfs_layers(digraph, list(range(inputs)))
    fed = {node for layer in layers for node in layer}
    live = fed & (nx.ancestors(digraph, output) | {output})
    return {
        node: sorted(live.intersection(digraph.predecessors(node)))
        for node in nx.lexicographical_topological_sort(digraph)
        if node in live and node >= inputs
    }


@dataclass
class Counters:
    """The next node number and innovation number of one population."""

    node: int
    innovation: int = 0

    def new_node(self) -> int:
        self.node += 1
        return self.node - 1

    def new_edge(self, source: int, target: int) -> Edge:
        self.innovation += 1
        return Edge(self.innovation - 1, source, target)


def minimal(inputs: int, cell: Cell) -> tuple[Graph, Counters]:
    """Every input into one cell, and that into the output.

    A population starts from one such graph, so that its genes align.
    """
    counters = Counters(node=inputs + 1)
    node = counters.new_node()
    edges = [counters.new_edge(source, node) for source in range(inputs)]
    edges.append(counters.new_edge(node, inputs))
    return Graph(inputs, {node: cell}, tuple(edges)), counters
