"""A signal's finished model in the forms other than its ONNX file."""

from dataclasses import replace

import numpy as np

from catneuro.data.signals.schema import SignalSchema
from catneuro.export.signal_graph import describe_signal
from catneuro.export.signal_model import SignalModel
from catneuro.export.whole_model import WholeModel
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.ops.units import Rescale


def whole_model(model: bytes, network: Network, weights: Weights) -> WholeModel:
    return whole_of(SignalModel(model).schema, network, weights)


def whole_of(schema: SignalSchema, network: Network, weights: Weights) -> WholeModel:
    """The network takes raw values already. A regression gains its targets' units."""
    target = schema.target
    if not target.classes:
        rescale = Rescale("in_units", (network.ops[-1].name,))
        network = replace(network, ops=(*network.ops, rescale))
        weights = weights | {
            rescale.key("centres"): np.array(target.centres, np.float32),
            rescale.key("scales"): np.array(target.scales, np.float32),
        }
    return WholeModel(network, weights, describe_signal(schema))
