"""A user's own `nn.Module` as a layer that the search may use."""

from contextlib import suppress
from dataclasses import dataclass

from catneuro.network.operation import TorchForm, Types
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import Cell, Ranges, scaled
from catneuro.ops.genes import Gene, Options, Span
from catneuro.ops.layer_classes import class_name, layer_class, layer_names
from catneuro.ops.traced import ShapeError, TracedOp

__all__ = ["Layer", "UserLayer", "layer_names"]


@dataclass(frozen=True)
class UserLayer(TracedOp):
    """The module `Class(in_shape, width)`. `layer` names it as `module:Class`."""

    kind = "user_layer"

    layer: str
    width: int

    @property
    def label(self) -> str:
        return class_name(self.layer)

    def torch_form(self, inputs: Types) -> TorchForm:
        arguments = (inputs[0].shape, self.width)
        return TorchForm(layer_class(self.layer), positional=arguments)


@dataclass(frozen=True)
class Layer(Cell):
    """One of the layers in `search.space.layers`."""

    kind = "layer"

    layer: str
    width: int

    @classmethod
    def genes(cls, ranges: Ranges) -> dict[str, Gene]:
        return {
            "layer": Options(ranges.layers),
            "width": Span(*ranges.widths, whole=True),
        }

    @classmethod
    def chance(cls, ranges: Ranges, before: Cell | None, after: Cell | None) -> float:
        return ranges.layer_probability if ranges.layers else 0.0

    def _op_name(self, name: str) -> str:
        """It differs by class, so that no layer inherits another class's weights."""
        return f"{name}.{class_name(self.layer)}"

    def build(self, builder: Builder, name: str, parts: Parts, scale: float) -> Parts:
        """The layer gets its input as it is, or flattened if it fails on that.

        A layer may need a width that is even, say, so some narrower ones are tried too.
        Where nothing fits, as with a convolution after a dense layer, it is left out.
        """
        whole = builder.whole(f"{name}.all", parts)
        width = scaled(self.width, scale)
        widths = dict.fromkeys(max(width - width % step, step) for step in (1, 2, 4, 8))
        for flatten in (False, True):
            source = builder.flat(whole) if flatten else whole
            for width in widths:
                with suppress(ShapeError):
                    op = UserLayer(self._op_name(name), source, self.layer, width)
                    return builder.add(op)
        return parts

    def describe(self) -> list[str]:
        return [class_name(self.layer)]
