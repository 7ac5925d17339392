"""Sorting the operations of a group into rounds of stages.

A stage reads only what earlier rounds have written.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.embed import Embed
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.training.group.activations import FUNCTIONS
from catneuro.training.group.autograd_stages import (
    BatchNorms,
    Bins,
    Categories,
    Dropouts,
    LayerNorms,
)
from catneuro.training.group.layout import Layout
from catneuro.training.group.linears import Linears
from catneuro.training.group.stages import Merges, Node, Products, Stage

# What a stage of its own and a row of values cost, in weights. They are estimates, from
# a launch of a few microseconds and the bandwidth of a large GPU, and decide only how
# much padding is accepted.
_STAGE_COST = 80_000
_ROW_COST = 30

_STAGES: dict[type, type[Stage]] = {
    Linear: Linears,
    Multiply: Products,
    Merge: Merges,
    Dropout: Dropouts,
}


def _stage_for(op: Op) -> type[Stage] | None:
    if type(op) is Normalise:
        return BatchNorms if op.over == "batch" else LayerNorms
    if type(op) is Embed:
        return Bins if op.step else Categories
    return _STAGES.get(type(op))


def _nodes(member: int, network: Network) -> list[Node]:
    """An activation that is a linear operation's only reader joins that one's node."""
    readers = Counter(name for op in network.ops for name in op.sources)
    nodes: dict[str, Node] = {}
    for op in network.ops:
        source = nodes.get(op.sources[0])
        if (
            type(op) is Activate
            and op.function in FUNCTIONS
            and source is not None
            and type(source.op) is Linear
            and readers[source.op.name] == 1
        ):
            nodes[source.op.name] = source._replace(activation=op)
        else:
            nodes[op.name] = Node(member, op, network.types[op.name].size)
    return list(nodes.values())


def has_stages(network: Network) -> bool:
    """Whether the network can train in a group."""
    flat = all(each.is_flat for each in network.types.values())
    return flat and all(_stage_for(node.op) for node in _nodes(0, network))


class _Product(NamedTuple):
    """Linear operations that share a batched product, and its matrices' size."""

    nodes: list[Node]
    depth: int
    width: int

    @property
    def cost(self) -> int:
        each = self.depth * self.width + _ROW_COST * (self.depth + self.width)
        return _STAGE_COST + len(self.nodes) * each

    def joined(self, other: "_Product") -> "_Product":
        depth = max(self.depth, other.depth)
        width = max(self.width, other.width)
        return _Product(self.nodes + other.nodes, depth, width)

    def saving(self, other: "_Product") -> int:
        """What joining the two would save."""
        return self.cost + other.cost - self.joined(other).cost


def _products(nodes: Sequence[Node], layout: Layout) -> list[_Product]:
    """Operations of like size share a product. Products join while that pays."""
    by_size: dict[tuple[int, int], _Product] = {}
    for node in nodes:
        depth = sum(map(len, node.source_rows(layout))) + node.op.bias
        size_class = ((depth // 16).bit_length(), (node.width // 16).bit_length())
        product = by_size.get(size_class, _Product([], 0, 0))
        by_size[size_class] = product.joined(_Product([node], depth, node.width))
    products = list(by_size.values())
    while len(products) > 1:
        saving, first, second = max(
            (products[first].saving(products[second]), first, second)
            for first, second in itertools.combinations(range(len(products)), 2)
        )
        if saving < 0:
            break
        products[first] = products[first].joined(products.pop(second))
    return products


def _next_round(waiting: Sequence[Node], layout: Layout) -> list[Stage]:
    """Linear operations wait until no other kind can run.

    So the next layers of all members fall in one round.
    """
    ready: dict[type[Stage], list[Node]] = {}
    for node in waiting:
        if all(name in layout.rows[node.member] for name in node.op.sources):
            stage = _stage_for(node.op)
            assert stage, "has_stages says which networks can train in a group"
            ready.setdefault(stage, []).append(node)
    assert ready, "a network reads a value that nothing gives"
    linear = ready.pop(Linears, [])
    if ready:
        return [stage(layout, nodes) for stage, nodes in ready.items()]
    return [Linears(layout, each.nodes) for each in _products(linear, layout)]


def rounds_of(layout: Layout) -> list[list[Stage]]:
    """The stages of all the layout's networks. Making them fills the layout."""
    waiting = [
        node
        for member, network in enumerate(layout.networks)
        for node in _nodes(member, network)
    ]
    rounds = []
    while waiting:
        rounds.append(_next_round(waiting, layout))
        waiting = [
            node for node in waiting if node.op.name not in layout.rows[node.member]
        ]
    return rounds
