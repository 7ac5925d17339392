"""Policy iteration for one player: play episodes, try actions in their states, and move
the network toward the best.

The work is cut into lanes, each with its own opponent and random numbers, so any number
of threads gives one result.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fightingice_bridge.arena import BOUT, Arena, Asks, Network, Player
from fightingice_bridge.choices import CHOICE_COUNT
from policy.episodes import (
    EPISODE_FRAMES,
    DecisionSampler,
    Samples,
    new_episodes,
    room_for,
    value_samples,
)
from policy.networks import Trainable, Weights, add_prefix, strip_prefix
from policy.rollouts import UNTRIED, Rollouts
from policy.selection import Selection, coarse_keys, probabilities
from policy.settings import LearnSettings

_UPDATES_PER_CYCLE = 6
_STEP_HP = 8.0  # the advantage that adds 1 to an action's logit in one update
_NUDGE_HP = 1.0  # the advantage that doubles an action's target, under an anchor
_VALUE_RATE = 0.001


class Kind(IntEnum):
    """What the value network is told of the opponent."""

    RANDOM = 0
    CURRENT = 1
    EARLIER = 2
    FIXED = 3


class Opponent(NamedTuple):
    player: Player
    kind: Kind
    # states from real matches against it, for `new_episodes`
    recorded: Sequence[np.ndarray] = ()


class Hyperparameters(NamedTuple):
    """Where the schedule stands."""

    temperature_hp: float
    policy_rate: float
    value_rate: float

    @staticmethod
    def at(progress: float, settings: LearnSettings) -> "Hyperparameters":
        first, last = settings.temperatures_hp
        slowing = float(np.interp(progress, [1 / 3, 1], [1, 0.05]))
        return Hyperparameters(
            first * (last / first) ** progress,
            settings.learning_rate * slowing,
            _VALUE_RATE * slowing**0.5,
        )


class _Lane:
    def __init__(self, rosters: np.ndarray, settings: LearnSettings) -> None:
        self.states = np.zeros(room_for(settings.episodes, settings.row_share), BOUT)
        self.rollouts = Rollouts(rosters, settings)


class _Played(NamedTuple):
    lane: _Lane
    opponent: Opponent
    asks: Asks
    samples: Samples | None


@dataclass
class Learner:
    """`rosters` has this player at home.

    Without a value network, rollouts are judged by their own damage alone.

    A policy is fitted by the `centred` loss. With an `anchor` it is fitted by
    `divergence`, and departs from that network's distribution only as far as the worths
    ask.
    """

    rosters: np.ndarray
    settings: LearnSettings
    policy: Trainable
    value: Trainable | None
    selection: Selection
    anchor: Network | None = None
    _lanes: list[_Lane] = field(default_factory=list)

    def cycle(
        self,
        opponents: Sequence[Opponent],
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> int:
        """Play a lane of episodes against each opponent, learn from them in a few
        updates, and count the rows.
        """
        self._lanes += [
            _Lane(self.rosters, self.settings) for _ in opponents[len(self._lanes) :]
        ]
        played = list(
            pool.map(self._play, self._lanes, opponents, rng.spawn(len(opponents)))
        )
        rows = [
            np.array_split(rng.permutation(len(each.asks.bouts)), _UPDATES_PER_CYCLE)
            for each in played
        ]
        for update in range(_UPDATES_PER_CYCLE):
            samples = self._improved(
                played,
                [np.sort(parts[update]) for parts in rows],
                hyperparameters,
                rng,
                pool,
            )
            policy_seed, value_seed = rng.integers(2**32, size=2).tolist()
            fitting_value = pool.submit(
                self._fit_value, played, update, hyperparameters.value_rate, value_seed
            )
            pool.submit(
                self.policy.fit,
                *samples,
                self.settings.policy_epochs,
                hyperparameters.policy_rate,
                policy_seed,
            ).result()
            fitting_value.result()
        return sum(len(each.asks.bouts) for each in played)

    def state(self) -> Weights:
        value = add_prefix("value", self.value.weights()) if self.value else {}
        return (
            add_prefix("policy", self.policy.weights())
            | value
            | {"selection": self.selection.state()}
        )

    def restore(self, state: Weights) -> None:
        self.policy = self.policy.copy(strip_prefix("policy", state))
        self.value = self.value and self.value.copy(strip_prefix("value", state))
        self.selection.restore(state["selection"])

    def _play(
        self, lane: _Lane, opponent: Opponent, rng: np.random.Generator
    ) -> _Played:
        bouts = new_episodes(
            self.rosters, self.settings.episodes, rng, opponent.recorded
        )
        starts = bouts.copy()
        words = np.zeros((len(bouts), EPISODE_FRAMES, 2), np.uint8)
        sampler = DecisionSampler(
            bouts,
            Asks.empty(len(lane.states), self.policy.layout),
            lane.states,
            self.settings.row_share,
            rng,
        )
        Arena(self.rosters, (self.policy, opponent.player), len(bouts)).run(
            bouts, sampler, words
        )
        if self.value is None:
            return _Played(lane, opponent, sampler.kept, None)
        samples = value_samples(
            starts, words, self.rosters, int(opponent.kind), self.value
        )
        return _Played(lane, opponent, sampler.kept, samples)

    def _fit_value(
        self, played: Sequence[_Played], update: int, rate: float, seed: int
    ) -> None:
        if self.value is not None:
            arrays = zip(
                *(each.samples for each in played if each.samples), strict=True
            )
            slots, values, targets = (
                np.concatenate([a[update::_UPDATES_PER_CYCLE] for a in kind])
                for kind in arrays
            )
            self.value.fit(
                slots, values, targets, self.settings.value_epochs, rate, seed
            )

    def _improved(
        self,
        played: Sequence[_Played],
        rows: Sequence[np.ndarray],
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> Samples:
        """Some rows of each lane, with better logits for the actions that are tried in
        them.

        Each update keeps most of the old logit and adds a little of the rollout's
        worth, so that a logit comes to be the mean worth of many rollouts over the
        temperature.
        """
        pairs = list(zip(played, rows, strict=True))
        legal, slots, values = (
            np.concatenate([each.asks[column][at] for each, at in pairs])
            for column in (1, 2, 3)
        )
        logits = self.policy.logits(slots, values)
        keys = [
            coarse_keys(each.lane.states, at, self.rosters)
            for each, at in pairs
            if self.selection.needs_keys
        ]
        tried = self.selection.choose(
            logits, legal, np.concatenate(keys) if keys else np.empty(0), rng
        )

        def roll_out(each: _Played, at: np.ndarray, choices: np.ndarray) -> np.ndarray:
            players = (self.policy, each.opponent.player)
            kind = int(each.opponent.kind)
            return each.lane.rollouts.worths(
                each.lane.states, at, choices, players, self.value, kind
            )

        by_lane = np.split(tried, np.cumsum([len(at) for at in rows])[:-1])
        worths = np.concatenate(list(pool.map(roll_out, played, rows, by_lane)))
        self.selection.learn(worths)
        row, column = np.nonzero(tried != UNTRIED)
        by_choice = np.full((len(tried), CHOICE_COUNT), np.nan, np.float32)
        by_choice[row, tried[row, column]] = worths[row, column]
        if self.anchor:
            return Samples(
                slots,
                values,
                _nudged(self.anchor.logits(slots, values), logits, legal, by_choice),
            )
        return Samples(
            slots,
            values,
            logits + (by_choice - hyperparameters.temperature_hp * logits) / _STEP_HP,
        )


def _nudged(
    anchor: np.ndarray, logits: np.ndarray, legal: np.ndarray, worths: np.ndarray
) -> np.ndarray:
    """Targets whose cross-entropy has the gradient of copying the anchor, plus the
    policy gradient of the worths.

    A row still adds up to 1, though a target may be negative. `worths` is NaN for
    choices that were not tried.
    """
    own = probabilities(logits, legal) * ~np.isnan(worths)
    worths = np.nan_to_num(worths)
    mean = (own * worths).sum(1, keepdims=True) / np.maximum(
        own.sum(1, keepdims=True), 1e-20
    )
    return np.where(
        legal, probabilities(anchor, legal) + own * (worths - mean) / _NUDGE_HP, np.nan
    )
