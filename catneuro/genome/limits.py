"""Limits on what a network may cost."""

from collections.abc import Callable
from typing import NamedTuple

from catneuro.network.errors import NetworkError
from catneuro.network.network import Network

_BEYOND_MEASURE = 10**15


class Limit(NamedTuple):
    """The most that a network may have of some cost.

    Attributes:
        name: The cost's name in results, such as "macs".
        unit: What it counts, in a message: "multiply-adds".
        most: The limit.
        measure: A network's cost, which must not fall as its layers widen. It goes to
            Dask's workers, so it must be picklable.

    Example:
        >>> Limit("macs", "multiply-adds", 60_000, macs_of).most
        60000
    """

    name: str
    unit: str
    most: int
    measure: Callable[[Network], int]

    def cost(self, network: Network) -> int:
        """A network that cannot be measured, as one too large for C, exceeds any."""
        try:
            return self.measure(network)
        except NetworkError:
            return _BEYOND_MEASURE

    def allows(self, network: Network) -> bool:
        return self.cost(network) <= self.most

    def refusal(self, smallest: int) -> str:
        return (
            f"No candidate fits in {self.most:,} {self.unit}: the smallest needs"
            f" {smallest:,}."
        )


def weights_of(network: Network) -> int:
    return network.weight_count


def macs_of(network: Network) -> int:
    return sum(op.macs(inputs) for op, inputs in network.typed_ops())
