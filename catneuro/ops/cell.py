"""A cell is a node of an evolved graph: genes, and the operations they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from catneuro.network.registry import Registered
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.genes import Gene


class Ranges(Protocol):
    """The settings under `search.space` from which cells take their genes' ranges."""

    @property
    def widths(self) -> tuple[int, int]: ...
    @property
    def activations(self) -> Sequence[str]: ...
    @property
    def bias_probability(self) -> float: ...
    @property
    def gate_probability(self) -> float: ...
    @property
    def norm_probability(self) -> float: ...
    @property
    def layers(self) -> Sequence[str]: ...
    @property
    def layer_probability(self) -> float: ...


@dataclass(frozen=True)
class Cell(Registered):
    """Each field of a subclass is a gene."""

    @classmethod
    def genes(cls, ranges: Ranges) -> dict[str, Gene]:
        """How each field is drawn."""
        raise NotImplementedError

    @classmethod
    def chance(
        cls, ranges: Ranges, before: "Cell | None", after: "Cell | None"
    ) -> float:
        """The chance that a module's new node, between those two, is of this kind.

        None stands for the module's input or output. Dense layers take what is left.
        """
        return 0.0

    def build(self, builder: Builder, name: str, parts: Parts, scale: float) -> Parts:
        """Add its operations, whose names must begin with `name`, and return its value.

        `scale` multiplies its widths. The search lowers it to meet a limit on size.
        """
        raise NotImplementedError

    def describe(self) -> list[str]:
        """The lines of its box in the picture of a module."""
        return [self.kind]


def scaled(width: int, scale: float) -> int:
    return max(1, round(width * scale))
