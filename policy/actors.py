"""Actors, each of which plays a batch of rounds against one opponent for a learner."""

from typing import NamedTuple

import numpy as np

from fightingice_bridge.arena import BOUT, Arena, Decisions
from fightingice_bridge.game.state import ROUND_FRAMES
from policy.episodes import (
    STRETCH_FRAMES,
    DecisionSampler,
    decision_capacity,
)
from policy.networks import Trainable
from policy.opponents import Opponent
from policy.rollouts import Rollouts
from policy.settings import LearnSettings
from policy.values import Samples, value_samples


class Judges(NamedTuple):
    """The copies of a learner's networks that play and judge throughout one cycle."""

    policy: Trainable
    value: Trainable | None


class Played(NamedTuple):
    """What one actor collected in a stretch. It holds until that actor's next one."""

    rosters: np.ndarray
    opponent: Opponent
    judges: Judges
    rollouts: Rollouts
    decisions: Decisions
    states: np.ndarray  # the bout of each decision
    logits: np.ndarray  # the policy's, in each decision
    samples: Samples | None  # for the value network

    def action_values(self, rows: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Give a rollout to each `tried` choice in those rows of the decisions."""
        return self.rollouts.action_values(
            self.rosters,
            self.states,
            rows,
            tried,
            (self.judges.policy, self.opponent.player),
            self.judges.value,
            int(self.opponent.kind),
        )


class Actor:
    """The buffers of one stream of play. It serves one thread at a time.

    Args:
        settings: The number of rounds, and how their states are sampled.
        rollouts: Tries actions in those states.

    Example:
        >>> Actor(settings, rollouts).play(bouts, rosters, opponent, judges, rng)
    """

    def __init__(self, settings: LearnSettings, rollouts: Rollouts) -> None:
        self._settings = settings
        frames = settings.episodes * STRETCH_FRAMES
        self._states = np.zeros(decision_capacity(frames, settings.row_share), BOUT)
        self._words = np.zeros((settings.episodes, ROUND_FRAMES, 2), np.uint8)
        self._rollouts = rollouts

    def play(
        self,
        bouts: np.ndarray,
        rosters: np.ndarray,
        opponent: Opponent,
        judges: Judges,
        rng: np.random.Generator,
    ) -> Played:
        """Play the bouts until they stop, and sample decisions and value targets."""
        starts = bouts.copy()
        sampler = DecisionSampler(
            bouts,
            Decisions.empty(len(self._states), judges.policy.layout),
            self._states,
            self._settings.row_share,
            rng,
        )
        arena = Arena(rosters, (judges.policy, opponent.player), len(bouts))
        arena.run(bouts, sampler, self._words)
        samples = None
        if judges.value:
            kind = int(opponent.kind)
            samples = value_samples(starts, self._words, rosters, kind, judges.value)
        kept = sampler.kept
        return Played(
            rosters,
            opponent,
            judges,
            self._rollouts,
            kept,
            self._states,
            judges.policy.logits(kept.slots, kept.values),
            samples,
        )
