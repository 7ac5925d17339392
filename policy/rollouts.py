"""Estimates the value of actions in a state by playing on from each of them."""

import threading

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.arena import (
    AWAY,
    BOUT,
    Arena,
    BuiltIn,
    Player,
    copy_bout,
    take_choices,
)
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.planner import FIRST_INFORMED_FRAME
from policy.networks import Trainable
from policy.settings import LearnSettings
from policy.values import DISCOUNT, scores_of, state_values

UNTRIED = -1


@compiler(_nrt=False)
def _copy_states(
    states: np.ndarray, rows: np.ndarray, copies: np.ndarray, frames: int
) -> None:
    """Copy `states[rows]`, and set each copy to stop after `frames` more frames."""
    for index in range(len(rows)):
        copy_bout(states[rows[index]], copies[index])
        copies[index].end_frame = min(copies[index].fight.frame + frames, ROUND_FRAMES)


@compiler(_nrt=False)
def _share_replies(
    branches: np.ndarray, probes: np.ndarray, rows: np.ndarray, limit: int
) -> None:
    """Give each branch the opponent's first keys, as its state's probe found them."""
    for index in range(len(branches)):
        branch = branches[index]
        probe = probes[rows[index]]
        branch.planners[AWAY] = probe.planners[AWAY]
        opponent = branch.planners[AWAY]
        opponent.wait_from = max(opponent.wait_from, probe.fight.frame)
        branch.choices_left = limit


class Rollouts:
    """Runs rollouts, in a buffer for each thread that it reuses.

    Args:
        settings: The length of a rollout.

    Example:
        >>> Rollouts(settings).action_values(
        ...     rosters, states, rows, tried, players, value, kind
        ... )
    """

    def __init__(self, settings: LearnSettings) -> None:
        self._settings = settings
        self._local = threading.local()

    def _buffer(self, count: int) -> np.ndarray:
        if len(getattr(self._local, "bouts", ())) <= count:
            self._local.bouts = np.zeros(2 * count + 1, BOUT)
        return self._local.bouts[:count]

    def action_values(
        self,
        rosters: np.ndarray,
        states: np.ndarray,
        rows: np.ndarray,
        tried: np.ndarray,
        players: tuple[Player, Player],
        value: Trainable | None,
        kind: int,
    ) -> np.ndarray:
        """Estimate the gain in score after each `tried` choice in `states[rows]`.

        The result has the shape of `tried`, with NaN where that is UNTRIED. The
        opponent cannot see a choice for 15 frames, so its keys until then are found
        once for each state, by a probe in which we stand still. All the branches of a
        state share those keys, and their random numbers too.
        """
        origins, columns = np.nonzero(tried != UNTRIED)
        buffer = self._buffer(len(rows) + len(origins))
        probes = buffer[: len(rows)]
        branches = buffer[len(rows) :]
        frames = self._settings.rollout_frames

        _copy_states(states, rows, probes, FIRST_INFORMED_FRAME)
        Arena(rosters, (BuiltIn.IDLE, players[AWAY]), len(probes)).run(probes)
        _copy_states(states, rows[origins], branches, frames)
        _share_replies(
            branches, probes, origins, self._settings.rollout_actions or frames
        )
        take_choices(branches, tried[origins, columns])
        before = scores_of(branches)
        Arena(rosters, players, len(branches)).run(branches)

        gains = scores_of(branches) - before
        if value is not None:
            future = state_values(branches, rosters, kind, value)
            gains = gains + DISCOUNT**frames * future
        action_values = np.full(tried.shape, np.nan, np.float32)
        action_values[origins, columns] = gains
        return action_values
