"""What a network would take on a microcontroller, known before it is trained."""

import numpy as np

from catneuro.export.c_program import DeviceCost, c_program, cost_of
from catneuro.export.rounding import in_int8
from catneuro.export.simplify import simplified
from catneuro.export.whole_model import Probabilities
from catneuro.network.c.routine import WORD_BYTES
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.ops.sound import SoundFeature


def _placeholders(network: Network, known: Weights) -> Weights:
    """Arrays of the right shapes, with as many connections as pruning keeps."""
    weights = {
        key: np.ones(each.shape, np.float32) for key, each in network.arrays.items()
    }
    rng = np.random.default_rng(0)
    for op, inputs in network.typed_ops():
        if isinstance(op, SoundFeature):  # its zeros are not stored
            fixed = op.start(inputs, rng)
            weights |= {op.key(part): array for part, array in fixed.items()}
    if network.kept is not None:
        kept = np.arange(network.connection_count) < network.kept
        weights |= network.scattered(kept.astype(np.float32))
    return weights | known


def device_cost(
    network: Network,
    int8: bool,
    probabilities: Probabilities,
    known: Weights | None = None,
) -> DeviceCost:
    """At least what the C export will take, whatever the weights turn out to be.

    Args:
        network: A whole model, from raw numbers to logits or values.
        int8: Whether it will be quantised.
        probabilities: What turns its logits into probabilities, if anything.
        known: Those of its arrays that were fitted to the data already.
    """
    weights = _placeholders(network, known or {})
    if int8:
        network, weights = simplified(network, weights)
        network, weights = in_int8(network, weights, lambda name: (0.0, 1.0))
    code = c_program(network, weights, probabilities)
    cost = cost_of(code)
    if code.network.kept is None:
        return cost
    # How the kept weights fall among the layers decides how each array is padded.
    return cost._replace(flash=cost.flash + WORD_BYTES * len(network.connections))
