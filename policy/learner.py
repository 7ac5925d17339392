"""Rollout policy iteration for one player.

A cycle plays episodes, tries actions in their states, and moves the network toward the
best. The work is shared among actors, each with its own opponent and random numbers, so
the result does not depend on the number of threads.
"""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fightingice_bridge import layouts
from fightingice_bridge.arena import rosters_of
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.model import Matchup
from policy.actors import Actor, Judges, Played
from policy.networks import (
    NewNetwork,
    Trainable,
    Weights,
    add_prefix,
    strip_prefix,
    widened,
)
from policy.opponents import Opponent, OpponentKind
from policy.rollouts import Rollouts
from policy.selection import Selection, new_selection
from policy.settings import LearnSettings
from policy.streams import Streams
from policy.trials import Trials, Tried
from policy.values import Samples

_UPDATES_PER_CYCLE = 4
_STEP_HP = 8.0  # the advantage that adds 1 to an action's logit in one update
_NEAR_HP = 3.0  # the gap to the best choice at which an error counts e times less
_LEAST_WEIGHT = 0.05
_VALUE_RATE = 0.0015
_LAST_RATE_SHARE = 0.1
# The average mostly holds the latest updates, which are this share of all so far.
_AVERAGED_SHARE = 0.1


class Hyperparameters(NamedTuple):
    """How to learn at one point of the schedule.

    Attributes:
        temperature_hp: The difference in value that makes an action e times as likely.
        policy_rate: The policy network's learning rate.
        value_rate: The value network's.
        magnet_hp: How hard each logit is drawn to that of the averaged policy. Without
            that pull, self-play circles around an equilibrium and does not near it.
    """

    temperature_hp: float
    policy_rate: float
    value_rate: float
    magnet_hp: float = 0.0

    @staticmethod
    def at(progress: float, settings: LearnSettings) -> "Hyperparameters":
        """Lower the temperature geometrically, and the rates after the first third."""
        first, last = settings.temperatures_hp
        decay = float(np.interp(progress, [1 / 3, 1], [1, _LAST_RATE_SHARE]))
        return Hyperparameters(
            temperature_hp=first * (last / first) ** progress,
            policy_rate=settings.learning_rate * decay,
            value_rate=_VALUE_RATE * decay**0.5,
        )


@dataclass
class Learner:
    """One player's networks, and the cycle that improves them.

    Args:
        matchup: The characters and rules, with this player at home.
        settings: How to learn.
        policy: The policy network. It must fit by the `centred` loss.
        value: The value network. Without one, a rollout is judged by its score alone.
        selection: Chooses the actions that get rollouts.

    Example:
        >>> learner = new_learner(matchup, settings, NetworkPlayer.untrained, rng)
        >>> opponents = [Opponent(BuiltIn.RANDOM, OpponentKind.RANDOM)] * 8
        >>> rows = learner.cycle(opponents, Hyperparameters.at(0, settings), rng, pool)
    """

    matchup: Matchup
    settings: LearnSettings
    policy: Trainable
    value: Trainable | None
    selection: Selection
    _actors: list[Actor] = field(default_factory=list)
    _updates: int = 0

    def __post_init__(self) -> None:
        matchup = self.matchup
        self.rosters = [
            rosters_of(matchup.character, opponent, matchup.rules)
            for opponent in matchup.opponents
        ]
        self._streams = Streams(self.rosters, self.settings.episodes)
        self._rollouts = Rollouts(self.settings)
        self._average = self.policy.weights()

    def averaged(self) -> Trainable:
        """The policy with its weights averaged over the latest updates.

        Rollouts are noisy, and self-play runs in circles. The average has less of both.
        """
        return self.policy.copy(self._average)

    def restart_average(self) -> None:
        """Go on from the average, and begin a new one."""
        self.policy = self.averaged()
        self._updates = 0

    def cycle(
        self,
        opponents: Sequence[Opponent],
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> int:
        """Play a stretch against each opponent, and learn from it in a few updates.

        Copies of the networks play, so that an update can run beside the next rollouts.
        No opponent may be the policy itself. Return the number of states that got
        rollouts.
        """
        judges = Judges(
            self.policy.copy(),
            self.value.copy() if self.value else None,
        )
        played = self._play(opponents, judges, rng, pool)
        value_seed, *policy_seeds = rng.integers(
            2**32, size=1 + _UPDATES_PER_CYCLE
        ).tolist()
        trials = Trials(played, self.selection, _UPDATES_PER_CYCLE, rng)
        # The pool always has the next batch's rollouts in hand, so no worker waits.
        coming = trials.start(0, pool)
        fitting_policy: Future[None] | None = None
        for update, seed in enumerate(policy_seeds):
            running = coming
            if update + 1 < _UPDATES_PER_CYCLE:
                coming = trials.start(update + 1, pool)
            else:
                rate = hyperparameters.value_rate
                fitting_value = pool.submit(self._fit_value, played, rate, value_seed)
            tried = trials.results(update, running)
            if fitting_policy:
                fitting_policy.result()
            fitting_policy = pool.submit(self._fit_policy, tried, hyperparameters, seed)
        self.selection.learn(trials.action_values)
        for fitting in filter(None, (fitting_policy, fitting_value)):
            fitting.result()
        return len(trials.action_values)

    def state(self) -> Weights:
        state = add_prefix("policy", self.policy.weights())
        state |= add_prefix("average", self._average)
        if self.value:
            state |= add_prefix("value", self.value.weights())
        state |= self._streams.state()
        state["updates"] = np.array([self._updates])
        state["selection"] = self.selection.state()
        return state

    def restore(self, state: Weights) -> None:
        """An earlier release saved no average and no rounds, and had fewer inputs."""
        policy = widened(strip_prefix("policy", state), self.policy)
        self.policy = self.policy.copy(policy)
        self._average = strip_prefix("average", state) or policy
        if self.value:
            value = widened(strip_prefix("value", state), self.value)
            self.value = self.value.copy(value)
        self._streams.restore(state)
        self._updates = int(state.get("updates", [0])[0])
        self.selection.restore(state["selection"])

    def restart_optimisers(self) -> None:
        """Forget the optimisers' moments, as a resume would."""
        self.policy = self.policy.copy()
        self.value = self.value.copy() if self.value else None
        self.selection.restore(self.selection.state())

    def _play(
        self,
        opponents: Sequence[Opponent],
        judges: Judges,
        rng: np.random.Generator,
        pool: Executor,
    ) -> list[Played]:
        while len(self._actors) < len(opponents):
            self._actors.append(Actor(self.settings, self._rollouts))

        def play(actor: int, rng: np.random.Generator) -> Played:
            opponent = opponents[actor]
            bouts = self._streams.next_stretch(actor, opponent, rng)
            rosters = self.rosters[opponent.character]
            return self._actors[actor].play(bouts, rosters, opponent, judges, rng)

        return list(pool.map(play, range(len(opponents)), rng.spawn(len(opponents))))

    def _fit_value(self, played: Sequence[Played], rate: float, seed: int) -> None:
        if self.value:
            parts = [each.samples for each in played if each.samples]
            samples = Samples(*map(np.concatenate, zip(*parts, strict=True)))
            self.value.fit(*samples, self.settings.value_epochs, rate, seed)

    def _fit_policy(
        self, tried: Tried, hyperparameters: Hyperparameters, seed: int
    ) -> None:
        """Make one step of mirror descent, and bring the average up to date."""
        slots, values, action_values = tried
        if not len(slots):
            return
        logits = self.policy.logits(slots, values)
        magnet = logits
        if hyperparameters.magnet_hp:
            magnet = self.averaged().logits(slots, values)
        targets = _descent_targets(
            logits,
            action_values + hyperparameters.magnet_hp * (magnet - logits),
            hyperparameters.temperature_hp,
        )
        epochs = self.settings.policy_epochs
        rate = hyperparameters.policy_rate
        self.policy.fit(slots, values, targets, epochs, rate, seed)
        share = np.float32(1 / (1 + _AVERAGED_SHARE * self._updates))
        self._average = {
            name: self._average[name] + share * (latest - self._average[name])
            for name, latest in self.policy.weights().items()
        }
        self._updates += 1


def new_learner(
    matchup: Matchup,
    settings: LearnSettings,
    new_network: NewNetwork,
    rng: np.random.Generator,
) -> Learner:
    """Make a learner with untrained networks."""
    policy_seed, value_seed, selection_seed = rng.integers(2**32, size=3).tolist()
    policy = new_network(
        matchup.layout, settings.teacher, CHOICE_COUNT, "centred", policy_seed
    )
    value = None
    if settings.value:
        kinds = len(OpponentKind)
        layout = layouts.true_state(matchup.character, matchup.opponent, kinds)
        layout = layouts.with_identities(layouts.with_round(layout), matchup.opponents)
        value = new_network(layout, settings.value, 1, "squared", value_seed)
    selection = new_selection(settings, selection_seed)
    return Learner(matchup, settings, policy, value, selection)


def _descent_targets(
    logits: np.ndarray, action_values: np.ndarray, temperature_hp: float
) -> np.ndarray:
    """Move the tried choices' logits a step toward their values over the temperature.

    So a logit tends to the mean of many rollouts. The error of a choice that is thought
    to be poor counts less, since it hardly matters just how poor it is.
    """
    was_tried = ~np.isnan(action_values)
    expected_hp = temperature_hp * logits
    gap_hp = expected_hp - np.where(was_tried, expected_hp, -np.inf).max(
        1, keepdims=True
    )
    weights = was_tried * (_LEAST_WEIGHT + np.exp(np.minimum(gap_hp, 0) / _NEAR_HP))
    errors_hp = np.where(was_tried, action_values - expected_hp, 0)
    # Only the differences between a state's choices count.
    errors_hp -= np.average(errors_hp, 1, weights, keepdims=True)
    return np.where(was_tried, logits + weights * errors_hp / _STEP_HP, np.nan)
