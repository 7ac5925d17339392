"""The gated recurrent unit (GRU) of Cho et al., 2014."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.c.basics import ACCESS, EXPONENTIAL
from catneuro.network.c.routine import Routine, filled
from catneuro.network.c.writer import Arguments, arguments, codings
from catneuro.network.errors import NetworkError
from catneuro.network.int8 import Coding, Grid
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights
from catneuro.ops.dense import C_AFFINE

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

_GATES = 3
_TORCH_NAMES = {
    "input_weights": "gru.weight_ih_l0",
    "state_weights": "gru.weight_hh_l0",
    "input_bias": "gru.bias_ih_l0",
    "state_bias": "gru.bias_hh_l0",
}
_MATRICES = ("input_weights", "state_weights")

_C_FIELDS = """
    const ${affine}_args *of_input;
    const ${affine}_args *of_state;
    coding from;
    coding to;
    int time;
    int last;
"""
_C_CODE = """
    ROUTINE void $name(const ${name}_args *a, const void *x, void *y, float *work)
    {
        const int channels = a->of_input->inputs, width = a->of_state->inputs;
        float *state = work, *u = state + width, *v = u + 3 * width;
        float *now = v + 3 * width;
        for (int t = -1; t < a->time; t++) {
            if (t >= 0) {
                for (int c = 0; c < channels; c++) {
                    now[c] = get(x, a->from, t * channels + c);
                }
                $affine(a->of_input, now, u);
                $affine(a->of_state, state, v);
            }
            for (int i = 0; i < width; i++) {
                if (t < 0) { /* here, since a loop of its own would become a memset */
                    state[i] = 0;
                    continue;
                }
                const int j = i + width, k = j + width;
                const float reset = 1 / (1 + exponential(-u[i] - v[i]));
                const float update = 1 / (1 + exponential(-u[j] - v[j]));
                const float sum = u[k] + reset * v[k];
                const float fresh = 2 / (1 + exponential(-2 * sum)) - 1;
                state[i] = fresh + update * (state[i] - fresh);
                put(y, a->to, a->last ? i : t * width + i, state[i]);
            }
        }
    }
"""


def _c_routine(int8: bool) -> Routine:
    affine = C_AFFINE["dense", int8]
    texts = {"name": "gru_int8" if int8 else "gru_float", "affine": affine.name}
    return Routine(
        texts["name"],
        filled(_C_CODE, **texts),
        filled(_C_FIELDS, **texts),
        needs=(ACCESS, EXPONENTIAL, affine),
    )


_C_ROUTINES = {int8: _c_routine(int8) for int8 in (False, True)}


@dataclass(frozen=True)
class GRU(Op):
    """A GRU over (channels, time), which starts from a state of zeros.

    Its arrays are PyTorch's: each stacks the reset gate, the update gate and the new
    state, and the reset gate multiplies the state's term after its bias.

    Attributes:
        width: The size of the state.
        last: Whether it gives only the last state, and not (width, time).
        int8: Whether its matrices are rounded, and so are stored in bytes.

    Example:
        >>> GRU("g", ("x",), 16).output([ValueType((3, 128))]).shape
        (16,)
    """

    kind = "gru"

    width: int
    last: bool = True
    int8: bool = False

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

    def in_int8(self, arrays: Weights, source: Coding | None) -> tuple[Op, Weights]:
        rounded = {part: Grid.of(arrays[part], 0).floats for part in _MATRICES}
        return replace(self, int8=True), arrays | rounded

    def _onnx_array(self, graph: "OnnxWriter", *parts: str) -> str:
        """ONNX puts the update gate first, and has an axis for the direction."""
        blocks = []
        for part in parts:
            reset, update, new = np.split(graph.weights[self.key(part)], _GATES)
            blocks += [update, reset, new]
        array = np.concatenate(blocks)[None]
        if self.int8 and parts[0] in _MATRICES:
            return graph.stored_in_int8(self.key(parts[0]), array, 1)
        return graph.constant(self.key(parts[0]), array)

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

    def _c_affine(self, code: "CWriter", of: str) -> Arguments:
        matrix = code.array(self, f"{of}_weights")
        scales = None
        if self.int8:
            matrix, scales = Grid.of(matrix, 0)
        return arguments(
            C_AFFINE["dense", self.int8],
            matrix=matrix,
            pattern=None,
            scales=scales,
            bias=code.array(self, f"{of}_bias"),
            inputs=matrix.shape[1],
            outputs=len(matrix),
            accumulate=0,
        )

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        y = code.target(self)
        code.call(
            _C_ROUTINES[self.int8],
            x,
            y,
            code.scratch(((1 + 2 * _GATES) * self.width + x.channels,)),
            of_input=self._c_affine(code, "input"),
            of_state=self._c_affine(code, "state"),
            time=x.positions,
            last=int(self.last),
            **codings(x, y),
        )
