"""How long a signal's network takes to train, by a formula and never by the clock.

The constants were fitted on one core with AVX-512. Only their ratios decide anything
in a search that has a budget, since that also watches the clock.
"""

import math

from catneuro.network.network import Network
from catneuro.network.operation import Op, Types
from catneuro.network.values import ValueType
from catneuro.ops.activation import Activate
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import Linear
from catneuro.ops.recurrent import GRU
from catneuro.training.features import learned_part

# In nanoseconds, for one training row.
_ROW = 300
_INPUT_VALUE = 2.0  # for its augmentation
_MULTIPLY_ADD = 0.03
_DEPTHWISE_MULTIPLY_ADD = 0.057
_LAYER_VALUE = 0.46
_ACTIVATED_VALUE = 0.35
_MOVED_VALUE = 0.09
_TORCH_OPERATION = 8400
_TORCH_SLOWDOWN = 12
_GRU_STEP = 3500

_TILE_CHANNELS = 4
_FUSED_ACTIVATIONS = ("relu", "leaky_relu")


def _nanoseconds(op: Op, inputs: Types, output: ValueType) -> float:
    if isinstance(op, Convolve) and op.depthwise:
        return _DEPTHWISE_MULTIPLY_ADD * op.macs(inputs) + _LAYER_VALUE * output.size
    if isinstance(op, Convolve | Linear):
        channels = output.shape[0]
        padding = _TILE_CHANNELS * math.ceil(channels / _TILE_CHANNELS) / channels
        return _MULTIPLY_ADD * padding * op.macs(inputs) + _LAYER_VALUE * output.size
    if isinstance(op, Activate):
        return (
            0 if op.function in _FUSED_ACTIVATIONS else _ACTIVATED_VALUE * output.size
        )
    return _MOVED_VALUE * sum(each.size for each in inputs)


def kernel_nanoseconds(network: Network) -> int:
    """The time for one row, if the compiled kernel knew all its operations."""
    learned = learned_part(network)
    types = network.types
    total = _ROW + _INPUT_VALUE * learned.inputs[0].width
    for op in learned.ops:
        total += _nanoseconds(op, [types[name] for name in op.sources], types[op.name])
    return round(total)


def seconds_per_row(network: Network) -> float:
    """A GRU or a user's layer makes the whole network train in PyTorch."""
    total: float = kernel_nanoseconds(network)
    learned = learned_part(network)
    if any(op.kind in ("gru", "user_layer") for op in learned.ops):
        total = _TORCH_SLOWDOWN * total + _TORCH_OPERATION * len(learned.ops)
    for op, inputs in network.typed_ops():
        if isinstance(op, GRU):
            total += _GRU_STEP * inputs[0].shape[1]
    return total / 1e9
