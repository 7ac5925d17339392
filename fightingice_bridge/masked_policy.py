"""A kind of player that must know which choices are legal before it can answer."""

from abc import ABC, abstractmethod

import numpy as np

from fightingice_bridge.observation import Layout


class MaskedPolicy(ABC):
    """A policy that gives probabilities, such as a mixture of several networks.

    A single network needs no mask, since its logits can be masked afterwards.

    Attributes:
        layout: How a state is encoded as its observation.

    Example:
        >>> class Uniform(MaskedPolicy):
        ...     def probabilities(self, slots, values, legal):
        ...         return legal / legal.sum(1, keepdims=True, dtype=np.float32)
    """

    layout: Layout

    @abstractmethod
    def probabilities(
        self, slots: np.ndarray, values: np.ndarray, legal: np.ndarray
    ) -> np.ndarray:
        """Map sparse observations and their masks to float32 (rows, choices)."""
