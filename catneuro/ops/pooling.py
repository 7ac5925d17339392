"""The maximum or the mean of each channel, in windows or over all positions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from catneuro.network.c.basics import ACCESS
from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import Value, codings
from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op, TorchForm, Types
from catneuro.network.values import Shape, ValueType
from catneuro.ops.windows import Window, as_plane, output_positions

if TYPE_CHECKING:
    from torch import Tensor

    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

Pooling = Literal["max", "mean"]

_C_POOL = Routine(
    "pool",
    needs=(ACCESS,),
    fields="""
    coding from;
    coding to;
    int channels;
    int width;
    int out_height;
    int out_width;
    int kernel_height;
    int kernel_width;
    uint16_t stride_down;
    uint16_t stride_across;
    uint8_t takes_mean;
    """,
    code="""
    ROUTINE void pool(const pool_args *a, const void *x, void *y)
    {
        const coding from = a->from;
        const int channels = a->channels, line = a->width * channels;
        const int span = a->kernel_width * channels, takes_mean = a->takes_mean;
        const float taps = (float)(a->kernel_height * a->kernel_width);
        for (int p = 0; p < a->out_height * a->out_width; p++) {
            const int corner = p / a->out_width * a->stride_down * line
                             + p % a->out_width * a->stride_across * channels;
            const int end = corner + a->kernel_height * line;
            for (int c = 0; c < channels; c++) {
                float result = takes_mean ? 0 : -INFINITY;
                for (int row = corner + c; row < end; row += line) {
                    for (int i = row; i < row + span; i += channels) {
                        const float v = get(x, from, i);
                        result = takes_mean ? result + v : v > result ? v : result;
                    }
                }
                put(y, a->to, p * channels + c, takes_mean ? result / taps : result);
            }
        }
    }
    """,
)


def _write_pool(
    code: "CWriter", x: Value, y: Value, function: Pooling, kernel: Shape, stride: Shape
) -> None:
    out_height, out_width = as_plane(y.shape[1:])
    kernel_height, kernel_width = as_plane(kernel)
    stride_down, stride_across = as_plane(stride)
    code.call(
        _C_POOL,
        x,
        y,
        channels=x.channels,
        width=x.shape[-1],
        out_height=out_height,
        out_width=out_width,
        kernel_height=kernel_height,
        kernel_width=kernel_width,
        stride_down=stride_down,
        stride_across=stride_across,
        takes_mean=int(function == "mean"),
        **codings(x, y),
    )


@dataclass(frozen=True)
class Pool(Op):
    """The maximum or mean in each window. Positions that fill no window are left out.

    Attributes:
        function: "max" or "mean".
        kernel: The window's length along each axis.
        stride: How far it moves along each axis.

    Example:
        >>> pool = Pool("p", ("x",), "max", kernel=(2, 2), stride=(2, 2))
        >>> pool.output([ValueType((8, 7, 7))]).shape
        (8, 3, 3)
    """

    kind = "pool"

    function: Pooling
    kernel: Shape
    stride: Shape

    @property
    def window(self) -> Window:
        axes = len(self.kernel)
        return Window(self.kernel, self.stride, (1,) * axes, (0,) * axes)

    @property
    def label(self) -> str:
        return f"{self.function} pool"

    def output(self, inputs: Types) -> ValueType:
        shape = inputs[0].shape
        return ValueType((shape[0], *output_positions(self, self.window, shape)))

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        stem = "MaxPool" if self.function == "max" else "AvgPool"
        pool = getattr(nn, f"{stem}{len(self.kernel)}d")
        return TorchForm(pool, {"kernel_size": self.kernel, "stride": self.stride})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        graph.node(
            "MaxPool" if self.function == "max" else "AveragePool",
            *self.sources,
            name=self.name,
            kernel_shape=self.kernel,
            strides=self.stride,
        )

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        _write_pool(code, x, code.target(self), self.function, self.kernel, self.stride)


def global_max(x: "Tensor") -> "Tensor":
    return x.flatten(2).max(2).values


def global_mean(x: "Tensor") -> "Tensor":
    return x.flatten(2).mean(2)


@dataclass(frozen=True)
class GlobalPool(Op):
    """Each channel's maximum or mean over all positions, as a flat value.

    Attributes:
        function: "max" or "mean".

    Example:
        >>> GlobalPool("p", ("x",), "mean").output([ValueType((8, 7, 7))]).shape
        (8,)
    """

    kind = "global_pool"

    function: Pooling

    @property
    def label(self) -> str:
        return f"global {self.function}"

    def output(self, inputs: Types) -> ValueType:
        if inputs[0].is_flat:
            raise NetworkError(f"{self.name!r} has no positions to pool over.")
        return ValueType(inputs[0].shape[:1])

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(global_max if self.function == "max" else global_mean)

    def write_onnx(self, graph: "OnnxWriter") -> None:
        operator = "GlobalMaxPool" if self.function == "max" else "GlobalAveragePool"
        pooled = graph.node(operator, *self.sources)
        graph.node("Flatten", pooled, name=self.name, axis=1)

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        _write_pool(code, x, code.target(self), self.function, x.shape[1:], ())
