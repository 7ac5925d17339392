"""Exploration: choosing which of a state's legal actions get a rollout."""

import tempfile
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.arena import HOME
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.planner import WORKSPACE, predict
from policy.automata.automaton import Automaton
from policy.automata.settings import Settings
from policy.rollouts import UNTRIED
from policy.settings import LearnSettings

_FLATTENING = 2.0  # the temperature at which the policy proposes actions
_EVALUATION_SPAN_HP = 6.0


class Selection(Protocol):
    """A way to explore. `needs_keys` says whether `choose` reads the coarse states."""

    needs_keys: bool

    def choose(
        self,
        logits: np.ndarray,
        legal: np.ndarray,
        keys: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return distinct legal choices for each row, padded with UNTRIED.

        `keys` are the rows' coarse states.
        """

    def learn(self, action_values: np.ndarray) -> None:
        """Take the rollouts' results for the last `choose`."""

    def state(self) -> np.ndarray:
        """What has been learned, as bytes."""

    def restore(self, state: np.ndarray) -> None: ...


@compiler(_nrt=False)
def _draw(odds: np.ndarray, draws: np.ndarray, tried: np.ndarray) -> None:
    """Sample without replacement, in proportion to `odds`, which is changed."""
    for row in range(len(odds)):
        for column in range(tried.shape[1]):
            left = 0.0
            for choice in range(CHOICE_COUNT):
                left += odds[row, choice]
            left *= draws[row, column]
            for choice in range(CHOICE_COUNT):
                if odds[row, choice] > 0:
                    tried[row, column] = choice
                    left -= odds[row, choice]
                    if left < 0:
                        break
            if tried[row, column] != UNTRIED:
                odds[row, tried[row, column]] = 0


def probabilities(logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """The softmax over legal choices, and 0 elsewhere."""
    top = np.where(legal, logits, -np.inf).max(1, keepdims=True)
    odds = np.exp(np.clip(logits - top, -60, 0)) * legal
    return odds / odds.sum(1, keepdims=True)


class ByPolicy:
    """Samples from the policy, at a temperature or mixed with random actions.

    `exploration` is the epsilon of epsilon-greedy.
    """

    needs_keys = False

    def __init__(self, count: int, temperature: float, exploration: float) -> None:
        self._count = count
        self._temperature = temperature
        self._exploration = exploration

    def choose(
        self,
        logits: np.ndarray,
        legal: np.ndarray,
        keys: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        odds = probabilities(logits / self._temperature, legal)
        if self._exploration:
            uniform = legal / legal.sum(1, keepdims=True, dtype=np.float32)
            odds += self._exploration * (uniform - odds)
        tried = np.full((len(logits), self._count), UNTRIED)
        _draw(odds, rng.random(tried.shape), tried)
        return tried

    def learn(self, action_values: np.ndarray) -> None:
        """The policy network does the learning."""

    def state(self) -> np.ndarray:
        return np.zeros(0, np.uint8)

    def restore(self, state: np.ndarray) -> None:
        """There is nothing to restore."""


class ByAutomaton:
    """A Collective Learning Automaton whose stimuli are coarse states.

    Each rollout is a history of one response.
    """

    needs_keys = True

    def __init__(self, count: int, automaton: Automaton) -> None:
        self._count = count
        self._automaton = automaton
        self._responses: list[tuple[np.ndarray, np.ndarray]] = []

    def choose(
        self,
        logits: np.ndarray,
        legal: np.ndarray,
        keys: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        tried = np.full((len(keys), self._count), UNTRIED)
        left = legal.copy()
        self._responses = []
        for column in range(self._count):
            rows = np.flatnonzero(left.any(1))
            choices = self._automaton.respond_batch(keys[rows], left[rows])
            tried[rows, column] = choices["response"]
            left[rows, choices["response"]] = False
            self._responses.append((rows, choices))
        return tried

    def learn(self, action_values: np.ndarray) -> None:
        """Evaluate each action by its advantage over the others tried in its state.

        Raw values would not do, since states differ far more than actions do.
        """
        advantages = action_values - np.nanmean(action_values, 1, keepdims=True)
        evaluations = 0.5 + 0.5 * np.tanh(advantages / _EVALUATION_SPAN_HP)
        for column, (rows, choices) in enumerate(self._responses):
            self._automaton.evaluate_batch(choices, evaluations[rows, column])

    def state(self) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            self._automaton.save(Path(folder, "automaton"))
            return np.fromfile(Path(folder, "automaton"), np.uint8)

    def restore(self, state: np.ndarray) -> None:
        with tempfile.TemporaryDirectory() as folder:
            state.tofile(Path(folder, "automaton"))
            self._automaton = Automaton.load(Path(folder, "automaton"))


def new_selection(settings: LearnSettings, seed: int) -> Selection:
    if settings.selection == "policy":
        return ByPolicy(settings.tried_actions, _FLATTENING, 0.0)
    if settings.selection == "epsilon-greedy":
        return ByPolicy(settings.tried_actions, 1.0, settings.exploration)
    rules = Settings(
        settings.selection,
        anticipation=settings.anticipation,
        adaptive=settings.adaptive_thresholds,
    )
    return ByAutomaton(settings.tried_actions, Automaton(CHOICE_COUNT, rules, seed))


_DISTANCE_EDGES = np.array([0, 70, 110, 150, 200, 280, 450])
_ENERGY_EDGES = np.array([20, 55, 150])


@compiler(_nrt=False)
def _coarse_key(bout: Any, roster: Any, workspace: Any) -> int:
    """Pack a few binned features of the predicted state into one number."""
    predict(bout.planners[HOME], bout.seen, roster, bout.home ^ HOME, workspace)
    named = workspace.measures.named
    key = 2 * (named.own.height > 0) + (named.other.shot_gap > 0)
    key = 4 * key + named.other.posture
    if named.other.busy < 6:
        phase = 0  # free, or about to be
    elif named.other.attack_in < -10:
        phase = 1  # recovering
    else:
        phase = 2  # attacking
    key = 3 * key + phase
    for edges, value in (
        (_DISTANCE_EDGES, named.distance),
        (_ENERGY_EDGES, named.own.energy),
    ):
        key *= len(edges) + 1
        for edge in edges:
            key += value >= edge
    return key


@compiler(_nrt=False)
def _coarse_keys(
    states: np.ndarray,
    rows: np.ndarray,
    rosters: np.ndarray,
    workspaces: np.ndarray,
    keys: np.ndarray,
) -> None:
    for index in range(len(rows)):
        bout = states[rows[index]]
        keys[index] = _coarse_key(bout, rosters[bout.home], workspaces[0])


def coarse_keys(
    states: np.ndarray, rows: np.ndarray, rosters: np.ndarray
) -> np.ndarray:
    """Reduce each state, as the player predicts it, to one of 1,536 keys.

    An automaton learns only from stimuli that recur.
    """
    keys = np.empty(len(rows), np.int64)
    _coarse_keys(states, rows, rosters, np.zeros(1, WORKSPACE), keys)
    return keys
