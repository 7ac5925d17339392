"""A finished model as one network, from raw numbers to outputs."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from catneuro.network.network import Network
from catneuro.network.values import Weights

Probabilities = Literal["softmax", "sigmoid"] | None
"""What turns a model's logits into probabilities, if anything."""


class WholeModel(NamedTuple):
    """What the PyTorch and the C exports are made from.

    Attributes:
        network: The encodings, the searched network, and any scaling of its outputs.
        weights: The arrays of `network`.
        description: How to fill its input and read its output, ready for JSON.
    """

    network: Network
    weights: Weights
    description: Mapping[str, Any]

    @property
    def gives_probabilities(self) -> Probabilities:
        """How its ONNX and C forms do. In PyTorch, a classifier gives logits."""
        if "yes_no_targets" in self.description:
            return "sigmoid"
        return "softmax" if "classes" in self.description else None
