"""How long a signal's network takes to train, by a formula and never by the clock.

The constants were fitted on one core with AVX-512. Only their ratios decide anything
in a search that has a budget, since that also watches the clock.
"""

from catneuro.network.network import Network
from catneuro.ops.recurrent import GRU
from catneuro.training.features import learned_part

# In nanoseconds, for one training row.
_ROW = 700
_INPUT_VALUE = 2.0
_MULTIPLY_ADD = 0.07
_VALUE = 0.35
_TORCH_OPERATION = 2500
_TORCH_SLOWDOWN = 4
_GRU_STEP = 4000


def kernel_nanoseconds(network: Network) -> int:
    """The time for one row, if the compiled kernel knew all its operations."""
    learned = learned_part(network)
    total = _ROW + _INPUT_VALUE * learned.inputs[0].width
    for op in learned.ops:
        inputs = [network.types[source] for source in op.sources]
        total += _MULTIPLY_ADD * op.macs(inputs) + _VALUE * network.types[op.name].size
    return round(total)


def seconds_per_row(network: Network) -> float:
    """A GRU or a user's layer makes the whole network train in PyTorch."""
    total = kernel_nanoseconds(network)
    if any(op.kind in ("gru", "user_layer") for op in network.ops):
        total = _TORCH_SLOWDOWN * total + _TORCH_OPERATION * len(network.ops)
    for op, inputs in network.typed_ops():
        if isinstance(op, GRU):
            total += _GRU_STEP * inputs[0].shape[1]
    return total / 1e9
