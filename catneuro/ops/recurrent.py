"""The gated recurrent unit (GRU) of Cho et al., 2014."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights

if TYPE_CHECKING:
    from catneuro.network.onnx_writer import OnnxWriter

_GATES = 3
_TORCH_NAMES = {
    "input_weights": "gru.weight_ih_l0",
    "state_weights": "gru.weight_hh_l0",
    "input_bias": "gru.bias_ih_l0",
    "state_bias": "gru.bias_hh_l0",
}


@dataclass(frozen=True)
class GRU(Op):
    """A GRU over (channels, time), which starts from a state of zeros.

    Its arrays are PyTorch's: each stacks the reset gate, the update gate and the new
    state, and the reset gate multiplies the state's term after its bias.

    Attributes:
        width: The size of the state.
        last: Whether it gives only the last state, and not (width, time).

    Example:
        >>> GRU("g", ("x",), 16).output([ValueType((3, 128))]).shape
        (16,)
    """

    kind = "gru"

    width: int
    last: bool = True

    def output(self, inputs: Types) -> ValueType:
        shape = inputs[0].shape
        if len(shape) != 2:
            raise NetworkError(
                f"The GRU {self.name!r} reads (channels, time), not the shape {shape}."
            )
        return ValueType((self.width,) if self.last else (self.width, shape[1]))

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        stacked = _GATES * self.width
        return {
            "input_weights": Parameter((stacked, inputs[0].shape[0])),
            "state_weights": Parameter((stacked, self.width)),
            "input_bias": Parameter((stacked,)),
            "state_bias": Parameter((stacked,)),
        }

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        bound = self.width**-0.5
        return {
            part: rng.uniform(-bound, bound, each.shape).astype(np.float32)
            for part, each in self.parameters(inputs).items()
        }

    def macs(self, inputs: Types) -> int:
        channels, time = inputs[0].shape
        return time * _GATES * self.width * (channels + self.width + 1)

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.layers import ChannelsFirstGRU

        channels = inputs[0].shape[0]
        arguments = {"channels": channels, "width": self.width, "last": self.last}
        return TorchForm(ChannelsFirstGRU, arguments)

    def to_state(self, arrays: Weights) -> Weights:
        return {_TORCH_NAMES[part]: array for part, array in arrays.items()}

    def from_state(self, state: Weights, inputs: Types) -> Weights:
        return {part: state[name] for part, name in _TORCH_NAMES.items()}

    def _onnx_array(self, graph: "OnnxWriter", *parts: str) -> str:
        """ONNX puts the update gate first, and has an axis for the direction."""
        blocks = []
        for part in parts:
            reset, update, new = np.split(graph.weights[self.key(part)], _GATES)
            blocks += [update, reset, new]
        return graph.constant(self.key(parts[0]), np.concatenate(blocks)[None])

    def write_onnx(self, graph: "OnnxWriter") -> None:
        states = graph.node(  # (time, direction, batch, width)
            "GRU",
            graph.node("Transpose", *self.sources, perm=(2, 0, 1)),
            self._onnx_array(graph, "input_weights"),
            self._onnx_array(graph, "state_weights"),
            self._onnx_array(graph, "input_bias", "state_bias"),
            hidden_size=self.width,
            linear_before_reset=1,
        )
        states = graph.node("Squeeze", states, np.array([1], np.int64))
        if self.last:
            graph.node("Gather", states, np.int64(-1), name=self.name, axis=0)
        else:
            graph.node("Transpose", states, name=self.name, perm=(1, 2, 0))
