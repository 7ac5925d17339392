"""The players that a learner meets."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fightingice_bridge.arena import Network, Player
from fightingice_bridge.choices import CHOICE_COUNT

_TASTE_SPREAD = 2.5
_SHARPENING = 3


class OpponentKind(IntEnum):
    """What the value network is told of the opponent."""

    RANDOM = 0
    CURRENT = 1
    EARLIER = 2
    FIXED = 3
    RULES = 4
    EXPLOITER = 5
    STYLED = 6


class Opponent(NamedTuple):
    """A player to learn against."""

    player: Player
    kind: OpponentKind
    # states from real matches against it, for `new_episodes`
    recorded: Sequence[np.ndarray] = ()
    character: int = 0  # its place among the matchup's opponents


class Styled:
    """A network with a taste of its own, which is added to each choice's logit.

    It plays nearly as well, but leads to states that the network itself avoids.

    Args:
        network: The player.
        rng: For the taste.

    Example:
        >>> Styled(teacher, np.random.default_rng(0)).logits(slots, values)
    """

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        self.layout = network.layout
        self._network = network
        self._taste = _TASTE_SPREAD * rng.standard_normal(CHOICE_COUNT, np.float32)

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._network.logits(slots, values) + self._taste


class Sharpened:
    """A network with its logits multiplied, which seldom leaves its best action.

    It makes fewer of the chance mistakes on which a learner could come to rely.

    Args:
        network: The player.

    Example:
        >>> Sharpened(attacker).logits(slots, values)
    """

    def __init__(self, network: Network) -> None:
        self.layout = network.layout
        self._network = network

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        return _SHARPENING * self._network.logits(slots, values)
