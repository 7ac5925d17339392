"""Sorting the operations of a group into rounds of stages.

A stage reads only what earlier rounds have written.
"""

import itertools
from collections import Counter
from collections.abc import Sequence

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.embed import Embed
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.training.group import stages
from catneuro.training.group.layout import Layout
from catneuro.training.group.stages import ACTIVATIONS, Node, Stage

# What a stage of its own and a row of values cost, in weights. They are estimates, from
# a launch of a few microseconds and the bandwidth of a large GPU, and decide only how
# much padding is accepted.
_STAGE_COST = 80_000
_ROW_COST = 30

_PLAIN: dict[type, type[Stage]] = {
    Linear: stages.Linears,
    Multiply: stages.Products,
    Merge: stages.Merges,
    Dropout: stages.Dropouts,
}

_Size = tuple[int, int, int]  # of a batched product: how many, how deep and how wide


def _nodes(member: int, network: Network) -> list[Node]:
    readers = Counter(name for op in network.ops for name in op.sources)
    lone = {
        op.name for op in network.ops if type(op) is Linear and readers[op.name] == 1
    }
    joined = {
        op.sources[0]: op
        for op in network.ops
        if type(op) is Activate and op.sources[0] in lone and op.function in ACTIVATIONS
    }
    names = {op.name for op in joined.values()}
    return [
        Node(member, op, network.types[op.name].size, joined.get(op.name))
        for op in network.ops
        if op.name not in names
    ]


def _kind(op: Op) -> type[Stage]:
    if type(op) is Normalise:
        return stages.BatchNorms if op.over == "batch" else stages.LayerNorms
    if type(op) is Embed:
        return stages.Bins if op.step else stages.Categories
    return _PLAIN[type(op)]


def has_stages(network: Network) -> bool:
    """Whether the network can train in a group."""
    known = (*_PLAIN, Normalise, Embed)
    flat = all(each.is_flat for each in network.types.values())
    return flat and all(type(node.op) in known for node in _nodes(0, network))


def _cost(size: _Size) -> int:
    count, depth, width = size
    return _STAGE_COST + count * (depth * width + _ROW_COST * (depth + width))


def _joint(first: _Size, second: _Size) -> _Size:
    return first[0] + second[0], max(first[1], second[1]), max(first[2], second[2])


def _by_size(nodes: Sequence[Node], networks: Sequence[Network]) -> list[list[Node]]:
    """Linear operations in classes of like size, which are then joined for as long as
    padding is the cheaper.
    """
    classes: dict[object, tuple[_Size, list[Node]]] = {}
    for node in nodes:
        depth = (
            sum(networks[node.member].shapes[name][0] for name in node.op.sources)
            + node.op.bias
        )
        key = (depth // 16).bit_length(), (node.width // 16).bit_length()
        size, members = classes.get(key, ((0, 0, 0), []))
        classes[key] = _joint(size, (1, depth, node.width)), [*members, node]
    lots = list(classes.values())
    while len(lots) > 1:
        pairs = itertools.combinations(enumerate(size for size, _ in lots), 2)
        saving, i, j = max(
            (_cost(a) + _cost(b) - _cost(_joint(a, b)), i, j)
            for (i, a), (j, b) in pairs
        )
        if saving < 0:
            break
        size, members = lots[i]
        other, more = lots.pop(j)
        lots[i] = _joint(size, other), members + more
    return [members for _, members in lots]


def rounds_of(layout: Layout) -> list[list[Stage]]:
    """Linear operations wait until no other kind can run, so that all members' next
    layers fall in one round.
    """
    waiting = [
        node
        for member, network in enumerate(layout.networks)
        for node in _nodes(member, network)
    ]
    rounds = []
    while waiting:
        ready: dict[type[Stage], list[Node]] = {}
        for node in waiting:
            if all(name in layout.rows[node.member] for name in node.op.sources):
                ready.setdefault(_kind(node.op), []).append(node)
        linear = ready.pop(stages.Linears, [])
        lots = list(ready.items())
        lots = lots or [
            (stages.Linears, nodes) for nodes in _by_size(linear, layout.networks)
        ]
        assert lots, "A network reads a value that nothing gives."
        rounds.append([kind(layout, nodes) for kind, nodes in lots])
        waiting = [
            node for node in waiting if node.op.name not in layout.rows[node.member]
        ]
    return rounds
