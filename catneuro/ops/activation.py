"""Activation functions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from catneuro.network.c.basics import ACCESS, EXPONENTIAL
from catneuro.network.c.routine import Routine, filled
from catneuro.network.c.writer import FLOATS, codings
from catneuro.network.operation import Op, TorchForm, Types
from catneuro.ops.constants import LEAKY_SLOPE, Activation

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter


_TORCH_MODULES = {
    "none": "Identity",
    "elu": "ELU",
    "relu": "ReLU",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "silu": "SiLU",
}
_ONNX_OPERATORS = {
    "none": "Identity",
    "elu": "Elu",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
}
_C_FORMULAS = {
    "relu": "v > 0 ? v : 0",
    "leaky_relu": f"v > 0 ? v : {LEAKY_SLOPE}f * v",
    "elu": "v > 0 ? v : exponential(v) - 1",
    "sigmoid": "1 / (1 + exponential(-v))",
    "tanh": "2 / (1 + exponential(-2 * v)) - 1",
    "silu": "v / (1 + exponential(-v))",
}
_C_CODE = """
    ROUTINE void $name(const ${name}_args *a, const void *x, void *y)
    {
        for (int i = 0; i < a->count; i++) {
            const float v = get(x, a->from, i);
            put(y, a->to, i, $formula);
        }
    }
"""
_C_FLOAT_CODE = """
    ROUTINE void $name(const ${name}_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) {
            const float v = x[i];
            y[i] = $formula;
        }
    }
"""


def _c_routine(function: str, coded: bool) -> Routine:
    name = f"apply_{function}_coded" if coded else f"apply_{function}"
    formula = _C_FORMULAS[function]
    return Routine(
        name,
        filled(_C_CODE if coded else _C_FLOAT_CODE, name=name, formula=formula),
        fields="coding from;\ncoding to;\nint count;" if coded else "int count;",
        needs=(ACCESS, EXPONENTIAL) if "exponential" in formula else (ACCESS,),
        in_place=True,
    )


_C_ROUTINES = {
    (function, coded): _c_routine(function, coded)
    for function in _C_FORMULAS
    for coded in (False, True)
}
_C_SOFTMAX = Routine(
    "softmax",
    needs=(EXPONENTIAL,),
    in_place=True,
    fields="int count;",
    code="""
    ROUTINE void softmax(const softmax_args *a, const float *x, float *y)
    {
        float largest = x[0], sum = 0;
        for (int i = 1; i < a->count; i++) largest = x[i] > largest ? x[i] : largest;
        for (int i = 0; i < a->count; i++) sum += y[i] = exponential(x[i] - largest);
        for (int i = 0; i < a->count; i++) y[i] /= sum;
    }
    """,
)


@dataclass(frozen=True)
class Activate(Op):
    """A function of each entry of a value."""

    kind = "activate"

    function: Activation

    @property
    def label(self) -> str:
        return self.function

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        if self.function == "leaky_relu":
            return TorchForm(nn.LeakyReLU, {"negative_slope": LEAKY_SLOPE})
        return TorchForm(getattr(nn, _TORCH_MODULES[self.function]))

    def write_onnx(self, graph: "OnnxWriter") -> None:
        (x,) = self.sources
        if self.function == "leaky_relu":
            graph.node("LeakyRelu", x, name=self.name, alpha=LEAKY_SLOPE)
        elif self.function == "silu":
            graph.node("Mul", x, graph.node("Sigmoid", x), name=self.name)
        else:
            graph.node(_ONNX_OPERATORS[self.function], x, name=self.name)

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        has_no_negatives = x.coding != FLOATS and x.coding.zero == 0
        if self.function == "none" or (self.function == "relu" and has_no_negatives):
            code.define(self, x)
            return
        y = code.target(self)
        coded = not x.coding == y.coding == FLOATS
        fields = codings(x, y) if coded else {}
        code.call(_C_ROUTINES[self.function, coded], x, y, count=x.size, **fields)


@dataclass(frozen=True)
class Softmax(Op):
    """From a flat value of logits to probabilities."""

    kind = "softmax"

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        return TorchForm(nn.Softmax, {"dim": 1})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        graph.node("Softmax", *self.sources, name=self.name, axis=1)

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        code.call(_C_SOFTMAX, x, code.target(self), count=x.size)
