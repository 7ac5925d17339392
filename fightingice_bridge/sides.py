"""Which side, P1 or P2, our player takes in each round of a match."""

from typing import Literal, get_args

import numpy as np

from fightingice_bridge.game.errors import GameError

Side = Literal["p1", "p2", "both"]


def require_side(side: Side) -> None:
    if side not in get_args(Side):
        raise GameError(f"The side must be p1, p2 or both, not {side!r}.")


def sides_of(rounds: int, side: Side) -> np.ndarray:
    """Return our player's index in each round: 0 for P1 and 1 for P2.

    With "both" the sides alternate, so P1 gets the extra round of an odd number.
    """
    if rounds < 1:
        raise GameError(f"A match needs at least 1 round, not {rounds}.")
    require_side(side)
    if side == "both":
        return np.arange(rounds) % 2
    return np.full(rounds, int(side == "p2"))
