"""What each tried action is worth in a state, found by playing on from it."""

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.arena import (
    AWAY,
    BOUT,
    HOME,
    Arena,
    BuiltIn,
    Player,
    copy_bout,
    hp_of,
    take_choices,
)
from fightingice_bridge.seat import FIRST_INFORMED_FRAME
from policy.episodes import DISCOUNT, worth_of
from policy.networks import Trainable
from policy.settings import LearnSettings

UNTRIED = -1


@compiler(_nrt=False)
def _copy_states(
    states: np.ndarray, rows: np.ndarray, copies: np.ndarray, frames: int
) -> None:
    for index in range(len(rows)):
        copy_bout(states[rows[index]], copies[index])
        copies[index].end_frame = copies[index].fight.frame + frames


@compiler(_nrt=False)
def _share_replies(
    branches: np.ndarray, scouts: np.ndarray, rows: np.ndarray, limit: int
) -> None:
    for index in range(len(branches)):
        branch = branches[index]
        branch.seats[AWAY] = scouts[rows[index]].seats[AWAY]
        branch.seats[AWAY].watch_from = max(
            branch.seats[AWAY].watch_from, scouts[rows[index]].fight.frame
        )
        branch.choices_left = limit


class Rollouts:
    """Working space for one thread."""

    def __init__(self, rosters: np.ndarray, settings: LearnSettings) -> None:
        self._rosters = rosters
        self._settings = settings
        self._room = np.zeros(0, BOUT)

    def worths(
        self,
        states: np.ndarray,
        rows: np.ndarray,
        tried: np.ndarray,
        players: tuple[Player, Player],
        value: Trainable | None,
        kind: int,
    ) -> np.ndarray:
        """For `states[rows]`, the gain in HP difference that follows each of `tried`;
        NaN where that is UNTRIED.

        The opponent cannot see a choice for 15 frames, so its keys until then are found
        once, by a scout, and shared. All the branches of a state also share their
        random numbers.
        """
        origins, columns = np.nonzero(tried != UNTRIED)
        if len(self._room) < len(rows) + tried.size:
            self._room = np.zeros(2 * (len(rows) + tried.size), BOUT)
        scouts = self._room[: len(rows)]
        branches = self._room[len(rows) : len(rows) + len(origins)]
        frames = self._settings.rollout_frames

        _copy_states(states, rows, scouts, FIRST_INFORMED_FRAME)
        Arena(self._rosters, (BuiltIn.IDLE, players[AWAY]), len(scouts)).run(scouts)
        _copy_states(states, rows[origins], branches, frames)
        _share_replies(
            branches, scouts, origins, self._settings.rollout_actions or frames
        )
        take_choices(branches, tried[origins, columns])
        lead = hp_of(branches, HOME) - hp_of(branches, AWAY)
        Arena(self._rosters, players, len(branches)).run(branches)

        worths = np.full(tried.shape, np.nan, np.float32)
        future = (
            0
            if value is None
            else DISCOUNT**frames * worth_of(branches, self._rosters, kind, value)
        )
        worths[origins, columns] = (
            hp_of(branches, HOME) - hp_of(branches, AWAY) - lead + future
        )
        return worths
