"""A signal's assembly as a row of numbers, in which like networks lie close."""

import math
from collections import Counter
from typing import get_args

from catneuro.genome.graph import Recipe
from catneuro.genome.limits import macs_of
from catneuro.genome.lowering import Assembly
from catneuro.genome.signal_breeder import stages_of
from catneuro.genome.signal_genes import SignalSpaceSettings
from catneuro.genome.signal_lowering import (
    HEAD_NODE,
    SOUND_NODE,
    STANDARDISED,
    SignalLowering,
    augmentation_of,
)
from catneuro.network.network import Network
from catneuro.ops.convolution import Convolve
from catneuro.ops.signal_cells import Head, Sound, Summary

_WIDENING_POWER = 0.6  # weights grow partly as the widths, and partly as their square
_LAYERS = ("convolution", "depthwise", "pointwise", "linear")
_COUNTED = ("max pool", "mean pool", "merge")


def _geometry(network: Network, widening: float) -> list[float]:
    """Depth, widths, lengths, and how much of the input the last positions see."""
    input_length = network.types[STANDARDISED].shape[1]
    field = 1.0
    widths = []
    lengths = []
    for op, inputs in network.typed_ops():
        if isinstance(op, Convolve):
            spacing = input_length / inputs[0].shape[1]
            field += (op.kernel[0] - 1) * op.dilation[0] * spacing
            lengths.append(network.types[op.name].shape[1])
            widths.append(op.channels * widening)
    if not widths:
        return [0.0] * 9
    first_kernel = next(op.kernel[0] for op in network.ops if isinstance(op, Convolve))
    sizes = [
        len(widths),
        widths[0],
        widths[-1],
        min(widths),
        lengths[0],
        lengths[-1],
        sum(lengths) / len(lengths),
        field,
        first_kernel,
    ]
    return [math.log(size) for size in sizes]


def _make_up(network: Network, space: SignalSpaceSettings) -> list[float]:
    """Where its weights are, and how many operations of each kind it has."""
    weights: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for op, inputs in network.typed_ops():
        weights[op.label] += op.weight_count(inputs)
        counts[op.label] += 1
    layers = [name.rpartition(":")[2] for name in space.layers]
    counted = [*_COUNTED, *space.activations, *layers]
    row = [weights[label] / weights.total() for label in _LAYERS]
    return row + [math.log1p(counts[label]) for label in counted]


def _genes(assembly: Assembly) -> list[float]:
    blueprint = assembly.blueprint
    head = blueprint.cells[HEAD_NODE]
    assert isinstance(head, Head)
    row = [float(head.summary == each) for each in get_args(Summary)]
    row.append(math.log(head.segments) if head.summary == "flatten" else 0.0)
    row.append(float(head.hidden > 0))
    first_stage = next(iter(stages_of(blueprint).values()))
    first_cells = assembly.modules[first_stage.species].cells.values()
    row.append(float(any(getattr(cell, "form", "") == "full" for cell in first_cells)))
    sound = blueprint.cells.get(SOUND_NODE)
    if isinstance(sound, Sound):
        row += [math.log1p(sound.bands), math.log(sound.hop_ms), sound.cepstrum]
    augmentation = augmentation_of(assembly)
    row += [amount**0.5 for amount in augmentation.strengths.values()]
    row += [augmentation.flip, math.log(augmentation.epochs)]
    recipe = blueprint.recipe or Recipe()
    row += [recipe.dropout, recipe.weight_decay**0.5]
    row.append(math.log(blueprint.learning_rate or 1))
    return row


def signal_traits(
    assembly: Assembly, lowering: SignalLowering, space: SignalSpaceSettings
) -> list[float]:
    """The widening to the limits is only estimated, since finding it takes long."""
    network = lowering.unlimited(assembly)
    room = lowering.room(network)
    if lowering.speed:
        room = min(room, lowering.speed.most / lowering.speed.measure(network))
    row = [math.log(macs_of(network) * room), math.log(network.weight_count * room)]
    row += _geometry(network, room**_WIDENING_POWER)
    row += _make_up(network, space)
    row += _genes(assembly)
    return [round(float(each), 3) for each in row]
