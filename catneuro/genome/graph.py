"""Blueprint and module graphs: frozen values, which pydantic can take to JSON and back."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import networkx as nx

Activation = Literal["none", "elu", "relu", "leaky_relu", "sigmoid", "tanh", "silu"]
Normalisation = Literal["batch", "layer"]
Join = Literal["concatenate", "sum"]
Schedule = Literal["anneal", "cosine", "plateau", "constant"]


@dataclass(frozen=True)
class Dense:
    """A module's layer.

    A gated one is multiplied by a second, linear layer of the same width.
    """

    width: int
    activation: Activation = "relu"
    bias: bool = True
    gated: bool = False


@dataclass(frozen=True)
class Norm:
    over: Normalisation


@dataclass(frozen=True)
class Slot:
    """A blueprint's node: a place for a module of some species, whose widths it
    multiplies by `scale`.
    """

    species: int
    scale: float = 1.0
    join: Join = "concatenate"


Cell = Dense | Norm | Slot


@dataclass(frozen=True)
class Recipe:
    """A blueprint's genes for how it is trained, and for how it reads binned numbers
    and categories.
    """

    dropout: float = 0.0  # after every dense layer
    weight_decay: float = 0.0
    schedule: Schedule = "anneal"
    bin_step: int = 1  # how many of a number's bins are merged into one
    bin_width: int = 4
    category_width: int = 4


@dataclass(frozen=True)
class Edge:
    innovation: int
    source: int
    target: int
    enabled: bool = True


@dataclass(frozen=True)
class Graph:
    """Nodes 0 to `inputs` - 1 are the inputs, node `inputs` is the output, and every
    other node has a cell.

    It has no cycle, counting disabled edges, and always an enabled path from some input
    to the output. Edges are in order of innovation. Only blueprints have a learning
    rate and a density, and a recipe if their space has recipes.
    """

    inputs: int
    cells: dict[int, Cell]
    edges: tuple[Edge, ...]
    learning_rate: float | None = None
    recipe: Recipe | None = None
    # share of the connections that training keeps, in layers that are wider to match
    density: float = 1.0

    @property
    def output(self) -> int:
        return self.inputs

    @property
    def node_count(self) -> int:
        return self.inputs + 1 + len(self.cells)

    def digraph(self) -> nx.DiGraph:
        digraph = nx.DiGraph()
        digraph.add_nodes_from([*range(self.inputs + 1), *self.cells])
        digraph.add_edges_from((edge.source, edge.target) for edge in self.edges)
        return digraph

    @cached_property
    def trimmed(self) -> dict[int, list[int]]:
        """The sources of each cell and of the output, in topological order, along
        enabled input-output paths only.
        """
        return _trimmed(
            self.inputs,
            tuple((edge.source, edge.target) for edge in self.edges if edge.enabled),
        )


@lru_cache(maxsize=1024)  # relatives mostly differ in their cells alone
def _trimmed(inputs: int, pairs: tuple[tuple[int, int], ...]) -> dict[int, list[int]]:
    digraph = nx.DiGraph()
    output = inputs
    digraph.add_nodes_from(range(inputs + 1))
    digraph.add_edges_from(pairs)
    fed = {
        node for layer in nx.bfs_layers(digraph, list(range(inputs))) for node in layer
    }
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

    A population starts from one such graph, so genes align.
    """
    counters = Counters(node=inputs + 1)
    node = counters.new_node()
    edges = [counters.new_edge(source, node) for source in range(inputs)] + [
        counters.new_edge(node, inputs)
    ]
    return Graph(inputs, {node: cell}, tuple(edges)), counters
