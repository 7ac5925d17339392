"""Dropout."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from catneuro.network.operation import Op, TorchForm, Types

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter


@dataclass(frozen=True)
class Dropout(Op):
    """In training, it sets that share of the entries to zero and scales up the rest."""

    kind = "dropout"

    rate: float

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        return TorchForm(nn.Dropout, {"p": self.rate})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        graph.node("Identity", *self.sources, name=self.name)

    def write_c(self, code: "CWriter") -> None:
        code.define(self, code.as_it_lies(*self.sources))
