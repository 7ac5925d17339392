"""An assembly as a row of numbers, in which networks that learn alike lie close."""

import math
from collections import Counter
from typing import get_args

from catneuro.genome.graph import Graph, Schedule
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.genome.settings import SpaceSettings
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.ops.activation import Activation
from catneuro.ops.dense import Linear
from catneuro.ops.merge import Multiply

# Weights grow with widths partly in proportion, and partly as their square.
_SHRINK_POWER = 0.65
_ACTIVATIONS = get_args(Activation)[1:]
_COUNTED = ("merge", "batch norm", "layer norm")


class _Survey:
    """Follows the values through a network's hidden operations.

    A layer is an operation with weights, other than an embedding or a normalisation.
    """

    def __init__(self, network: Network, shrink: float) -> None:
        names = [each.name for each in network.inputs]
        self.raw = {name: name for name in names}
        """Values that no layer has touched, each with the input that it holds."""
        self.longest = dict.fromkeys(names, 0)
        self.shortest = dict.fromkeys(names, 0)
        """The layers on the longest and the shortest path to each value."""
        self.bottleneck = dict.fromkeys(names, math.inf)
        """The width of the narrowest place on the way to each value."""
        self.readers = dict.fromkeys(names, 0.0)
        """For each input, the total width of the layers that read it."""
        self.layer_widths: list[float] = []
        self.widths_by_label: dict[str, float] = {}
        self.counts: Counter[str] = Counter()
        for op, inputs in list(network.typed_ops())[:-1]:
            width = network.types[op.name].size * shrink
            is_layer = isinstance(op, Linear) or not (
                op.resizable or op.weight_count(inputs) == 0
            )
            self._visit(op, width, is_layer)

    def _add_width(self, label: str, width: float) -> None:
        self.widths_by_label[label] = self.widths_by_label.get(label, 0) + width

    def _visit(self, op: Op, width: float, is_layer: bool) -> None:
        name = op.name
        self.longest[name] = max(self.longest[each] for each in op.sources) + is_layer
        self.shortest[name] = min(self.shortest[each] for each in op.sources) + is_layer
        self.bottleneck[name] = sum(self.bottleneck[each] for each in op.sources)
        self.counts[op.label] += 1
        self._add_width(op.label, width)
        if is_layer:
            self.bottleneck[name] = min(self.bottleneck[name], width)
            if not name.endswith(".gate"):
                self._visit_layer(op, width)
        elif isinstance(op, Multiply):
            self.bottleneck[name] /= 2
        elif op.kind in ("embed", "flatten") and op.sources[0] in self.raw:
            self.raw[name] = self.raw[op.sources[0]]

    def _visit_layer(self, op: Op, width: float) -> None:
        self.layer_widths.append(width)
        if isinstance(op, Linear) and op.bias:
            self._add_width("bias", width)
        for source in self.raw.keys() & op.sources:
            self.readers[self.raw[source]] += width

    def share(self, label: str) -> float:
        """The width of such operations, over that of all layers."""
        return self.widths_by_label.get(label, 0) / (sum(self.layer_widths) or 1)


def _sizes(network: Network, survey: _Survey, shrink: float) -> list[float]:
    last = network.ops[-1].sources
    learned = [each for each in last if each not in survey.raw]
    widths = survey.layer_widths
    return [
        network.weight_count * shrink ** (1 / _SHRINK_POWER),
        sum(widths),
        max(widths, default=0),
        min(widths, default=0),
        sum(network.types[each].size * shrink for each in learned),
        min(sum(survey.bottleneck[each] for each in learned), sum(widths)),
        len(widths),
        max(survey.longest[each] for each in last),
        min((survey.shortest[each] for each in learned), default=0),
        len(last) - len(learned),
        *(survey.counts[label] for label in _COUNTED),
        *survey.readers.values(),
    ]


def _training_traits(blueprint: Graph) -> list[float]:
    row = [math.log(blueprint.learning_rate or 1), math.log(blueprint.density)]
    if recipe := blueprint.recipe:
        row.append(math.log(recipe.weight_decay))
        row.append(math.log(recipe.bin_step))
        row.append(math.log(recipe.bin_width))
        row.append(math.log(recipe.category_width))
        row.append(recipe.dropout)
        row += [float(recipe.schedule == each) for each in get_args(Schedule)]
    return row


def traits(assembly: Assembly, lowering: Lowering, space: SpaceSettings) -> list[float]:
    """Its depth, widths, activations, inputs, training genes and use of each layer.

    The shrinking to the limits is only estimated, since finding it takes ten
    lowerings.
    """
    network = lowering.unlimited(assembly)
    shrink = min(1.0, lowering.room(network)) ** _SHRINK_POWER
    survey = _Survey(network, shrink)
    row = [math.log1p(size) for size in _sizes(network, survey, shrink)]
    row += [survey.share(label) for label in ("multiply", "bias", *_ACTIVATIONS)]
    row.append(sum(survey.share(label) for label in _ACTIVATIONS))
    row += _training_traits(assembly.blueprint)
    for layer in space.layers:
        label = layer.rpartition(":")[2]
        row.append(math.log1p(survey.counts[label]))
        row.append(math.log1p(survey.widths_by_label.get(label, 0)))
    return [round(each, 3) for each in row]
