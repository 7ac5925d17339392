"""Players that look their action up in a table of situations."""

import numpy as np

from fightingice_bridge.choices import CHOICE_COUNT, FIRST_IN_AIR
from fightingice_bridge.game.actions import Posture
from fightingice_bridge.game.state import STAGE_WIDTH
from fightingice_bridge.observation import Feature, Layout

_DISTANCE_EDGES = np.array([70, 120, 170, 240, 350, 500])
_CORNER_PIXELS = 100
_FALLBACK_LOGIT = -10.0
_UNUSED_LOGIT = -30.0

# A situation says whether the player is in the air, whether its opponent is, whether it
# is ahead, whether it is cornered, and how far away its opponent is.
SITUATIONS = (2, 2, 2, 2, len(_DISTANCE_EDGES) + 1)
# In each situation a table has two choices, which are equally likely and may be equal.
TABLE_SHAPE = (*SITUATIONS, 2)

_LAYOUT = Layout(
    {
        "situation": (
            Feature("own.posture", "flags", (int(Posture.AIR),)),
            Feature("other.posture", "flags", (int(Posture.AIR),)),
            Feature("lead", "scalar", (0, 1)),
            Feature("own.wall", "scalar", (0, _CORNER_PIXELS)),
            Feature("distance", "scalar", (0, STAGE_WIDTH)),
        )
    }
)


class RuleTables:
    """Many tables of rules as one player, so that each round can have its own.

    A round is played by the table whose number is the round's seed, modulo the number
    of tables. Where a table's choices are not legal, it does nothing.

    Args:
        tables: The choices, with the shape (tables, *TABLE_SHAPE).

    Example:
        >>> idle = RuleTables(np.zeros((1, *TABLE_SHAPE), np.int8))
        >>> situation = np.zeros((1, 5), np.float32)
        >>> int(idle.logits_in_rounds(np.array([7]), situation).argmax())
        0
    """

    layout = _LAYOUT

    def __init__(self, tables: np.ndarray) -> None:
        self.tables = tables

    def logits_in_rounds(self, seeds: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Map the rounds' seeds and the values of their observations to logits."""
        in_air, other_in_air, ahead, has_room = values[:, :4].T.astype(np.intp)
        distance = np.searchsorted(_DISTANCE_EDGES, values[:, 4] * STAGE_WIDTH)
        numbers = seeds % len(self.tables)
        choices = self.tables[
            numbers, in_air, other_in_air, ahead, 1 - has_room, distance
        ]
        logits = np.full((len(seeds), CHOICE_COUNT), _UNUSED_LOGIT, np.float32)
        logits[:, [0, FIRST_IN_AIR]] = _FALLBACK_LOGIT
        logits[np.arange(len(seeds))[:, None], choices] = 0
        return logits
