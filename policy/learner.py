"""Rollout policy iteration for one player.

A cycle plays episodes, tries actions in their states, and moves the network toward the
best. The work is shared among actors, each with its own opponent and random numbers, so
the result does not depend on the number of threads.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fightingice_bridge.arena import BOUT, Arena, Decisions, Network, Player
from fightingice_bridge.choices import CHOICE_COUNT
from policy.episodes import (
    EPISODE_FRAMES,
    DecisionSampler,
    Samples,
    decision_capacity,
    new_episodes,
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


class OpponentKind(IntEnum):
    """What the value network is told of the opponent."""

    RANDOM = 0
    CURRENT = 1
    EARLIER = 2
    FIXED = 3


class Opponent(NamedTuple):
    """A player to learn against."""

    player: Player
    kind: OpponentKind
    # states from real matches against it, for `new_episodes`
    recorded: Sequence[np.ndarray] = ()


class Hyperparameters(NamedTuple):
    """The temperature and the learning rates at one point of the schedule."""

    temperature_hp: float
    policy_rate: float
    value_rate: float

    @staticmethod
    def at(progress: float, settings: LearnSettings) -> "Hyperparameters":
        """Lower the temperature geometrically, and the rates after the first third."""
        first, last = settings.temperatures_hp
        decay = float(np.interp(progress, [1 / 3, 1], [1, 0.05]))
        return Hyperparameters(
            temperature_hp=first * (last / first) ** progress,
            policy_rate=settings.learning_rate * decay,
            value_rate=_VALUE_RATE * decay**0.5,
        )


class _Actor:
    """The buffers of one stream of episodes and rollouts."""

    def __init__(self, rosters: np.ndarray, settings: LearnSettings) -> None:
        self.states = np.zeros(
            decision_capacity(settings.episodes, settings.row_share), BOUT
        )
        self.rollouts = Rollouts(rosters, settings)


class _Played(NamedTuple):
    """What one actor collected in a cycle."""

    actor: _Actor
    opponent: Opponent
    decisions: Decisions
    samples: Samples | None


@dataclass
class Learner:
    """One player's networks, and the cycle that improves them.

    Args:
        rosters: The characters and rules, with this player at home.
        settings: How to learn.
        policy: The policy network. It must fit by the `centred` loss, or with an anchor
            by `divergence`.
        value: The value network. Without one, a rollout is judged by its damage alone.
        selection: Chooses the actions that get rollouts.
        anchor: A network whose distribution the policy leaves only as far as the action
            values justify.
    """

    rosters: np.ndarray
    settings: LearnSettings
    policy: Trainable
    value: Trainable | None
    selection: Selection
    anchor: Network | None = None
    _actors: list[_Actor] = field(default_factory=list)

    def cycle(
        self,
        opponents: Sequence[Opponent],
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> int:
        """Play episodes against each opponent, and learn from them in a few updates.

        Return the number of states that got rollouts.
        """
        while len(self._actors) < len(opponents):
            self._actors.append(_Actor(self.rosters, self.settings))
        generators = rng.spawn(len(opponents))
        played = list(pool.map(self._play, self._actors, opponents, generators))
        counts = [len(each.decisions.bouts) for each in played]
        batches = [
            np.array_split(rng.permutation(count), _UPDATES_PER_CYCLE)
            for count in counts
        ]
        for update in range(_UPDATES_PER_CYCLE):
            rows = [np.sort(parts[update]) for parts in batches]
            samples = self._policy_targets(played, rows, hyperparameters, rng, pool)
            policy_seed, value_seed = rng.integers(2**32, size=2).tolist()
            fitting_value = pool.submit(
                self._fit_value, played, update, hyperparameters.value_rate, value_seed
            )
            fitting_policy = pool.submit(
                self.policy.fit,
                *samples,
                self.settings.policy_epochs,
                hyperparameters.policy_rate,
                policy_seed,
            )
            fitting_policy.result()
            fitting_value.result()
        return sum(counts)

    def state(self) -> Weights:
        state = add_prefix("policy", self.policy.weights())
        if self.value:
            state |= add_prefix("value", self.value.weights())
        state["selection"] = self.selection.state()
        return state

    def restore(self, state: Weights) -> None:
        self.policy = self.policy.copy(strip_prefix("policy", state))
        if self.value:
            self.value = self.value.copy(strip_prefix("value", state))
        self.selection.restore(state["selection"])

    def _play(
        self, actor: _Actor, opponent: Opponent, rng: np.random.Generator
    ) -> _Played:
        """Play one actor's episodes, and sample their decisions and value targets."""
        bouts = new_episodes(
            self.rosters, self.settings.episodes, rng, opponent.recorded
        )
        starts = bouts.copy()
        words = np.zeros((len(bouts), EPISODE_FRAMES, 2), np.uint8)
        sampler = DecisionSampler(
            bouts,
            Decisions.empty(len(actor.states), self.policy.layout),
            actor.states,
            self.settings.row_share,
            rng,
        )
        Arena(self.rosters, (self.policy, opponent.player), len(bouts)).run(
            bouts, sampler, words
        )
        if self.value is None:
            return _Played(actor, opponent, sampler.kept, None)
        samples = value_samples(
            starts, words, self.rosters, int(opponent.kind), self.value
        )
        return _Played(actor, opponent, sampler.kept, samples)

    def _fit_value(
        self, played: Sequence[_Played], update: int, rate: float, seed: int
    ) -> None:
        """Fit the value network to this update's share of every actor's samples."""
        if self.value is None:
            return
        share = slice(update, None, _UPDATES_PER_CYCLE)
        samples = [each.samples for each in played if each.samples]
        slots = np.concatenate([each.slots[share] for each in samples])
        values = np.concatenate([each.values[share] for each in samples])
        targets = np.concatenate([each.targets[share] for each in samples])
        self.value.fit(slots, values, targets, self.settings.value_epochs, rate, seed)

    def _policy_targets(
        self,
        played: Sequence[_Played],
        rows: Sequence[np.ndarray],
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> Samples:
        """Run rollouts in some rows of each actor, and return the policy's targets.

        Each update keeps most of the old logit and adds a little of the action's value.
        So a logit tends to the mean value of many rollouts, divided by the temperature.
        """
        pairs = list(zip(played, rows, strict=True))
        legal = np.concatenate([each.decisions.legal[at] for each, at in pairs])
        slots = np.concatenate([each.decisions.slots[at] for each, at in pairs])
        values = np.concatenate([each.decisions.values[at] for each, at in pairs])
        logits = self.policy.logits(slots, values)
        keys = np.empty(0)
        if self.selection.needs_keys:
            keys = np.concatenate(
                [coarse_keys(each.actor.states, at, self.rosters) for each, at in pairs]
            )
        tried = self.selection.choose(logits, legal, keys, rng)

        def roll_out(each: _Played, at: np.ndarray, choices: np.ndarray) -> np.ndarray:
            players = (self.policy, each.opponent.player)
            kind = int(each.opponent.kind)
            return each.actor.rollouts.action_values(
                each.actor.states, at, choices, players, self.value, kind
            )

        by_actor = np.split(tried, np.cumsum([len(at) for at in rows])[:-1])
        action_values = np.concatenate(list(pool.map(roll_out, played, rows, by_actor)))
        self.selection.learn(action_values)
        row, column = np.nonzero(tried != UNTRIED)
        by_choice = np.full((len(tried), CHOICE_COUNT), np.nan, np.float32)
        by_choice[row, tried[row, column]] = action_values[row, column]
        if self.anchor:
            anchor_logits = self.anchor.logits(slots, values)
            targets = _anchored_targets(anchor_logits, logits, legal, by_choice)
        else:
            error_hp = by_choice - hyperparameters.temperature_hp * logits
            targets = logits + error_hp / _STEP_HP
        return Samples(slots, values, targets)


def _anchored_targets(
    anchor: np.ndarray, logits: np.ndarray, legal: np.ndarray, action_values: np.ndarray
) -> np.ndarray:
    """Return targets that combine copying the anchor with the policy gradient.

    The gradient of their cross-entropy is the sum of those two. A row still adds up to
    1, though a target may be negative. `action_values` is NaN for untried choices.
    """
    own = probabilities(logits, legal) * ~np.isnan(action_values)
    action_values = np.nan_to_num(action_values)
    tried_mass = np.maximum(own.sum(1, keepdims=True), 1e-20)
    baseline = (own * action_values).sum(1, keepdims=True) / tried_mass
    gradient = own * (action_values - baseline) / _NUDGE_HP
    return np.where(legal, probabilities(anchor, legal) + gradient, np.nan)
