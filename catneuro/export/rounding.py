"""A network in int8.

Every matrix, kernel and embedding is rounded to signed bytes, with a scale for each
channel. Values with positions, which are the ones that fill a device's memory, are
rounded to unsigned bytes, and convolutions sum whole numbers. Flat values are few and
may have far outliers, so they stay floats.
"""

from collections.abc import Callable
from dataclasses import replace

from catneuro.export.simplify import arrays_by_operation, reading
from catneuro.network.int8 import Coding
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Weights
from catneuro.ops.activation import Activate
from catneuro.ops.convolution import Convolve
from catneuro.ops.pooling import Pool
from catneuro.ops.quantise import Quantise
from catneuro.ops.sound import SoundFeature

Range = tuple[float, float]


def _is_relu(op: Op) -> bool:
    return isinstance(op, Activate) and op.function == "relu"


def rounded_values(network: Network) -> list[str]:
    """The names of the values that are stored in bytes."""
    made = {op.name: op for op in network.ops}
    names = []
    for name, readers in network.readers.items():
        if network.types[name].is_flat:
            continue
        is_convolved = any(isinstance(each, Convolve) for each in readers)
        is_raw = name not in made or isinstance(made[name], SoundFeature)
        # Before a ReLU, half of the bytes would be spent on what it removes.
        is_rectified = len(readers) == 1 and _is_relu(readers[0])
        if is_convolved or not (is_raw or is_rectified):
            names.append(name)
    return names


def in_int8(
    network: Network, weights: Weights, range_of: Callable[[str], Range]
) -> tuple[Network, Weights]:
    """Round a network that `simplified` has folded.

    Args:
        network: The network.
        weights: Its arrays.
        range_of: For each of `rounded_values`, the range that its bytes must span.
    """
    to_round = set(rounded_values(network))
    arrays = arrays_by_operation(network, weights)
    ops: list[Op] = []
    rounded: Weights = {}
    new_names: dict[str, str] = {}
    codings: dict[str, Coding] = {}

    def round_value(name: str, coding: Coding | None) -> None:
        if name in to_round:
            codings[name] = coding or Coding.spanning(*range_of(name))
            new_names[name] = f"{name}.bytes"
            ops.append(Quantise(new_names[name], (name,), *codings[name]))

    for each in network.inputs:
        round_value(each.name, None)
    for op in network.ops:
        source = codings.get(op.sources[0])
        new, own = reading(*op.in_int8(arrays[op.name], source), new_names)
        ops.append(new)
        rounded |= {new.key(part): array for part, array in own.items()}
        # A maximum is one of its source's bytes, so it needs no rounding of its own.
        picks = isinstance(op, Pool) and op.function == "max"
        round_value(op.name, source if picks else None)
    return replace(network, ops=tuple(ops)), rounded
