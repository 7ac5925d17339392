"""Which of a state's legal actions get a rollout."""

import tempfile
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.arena import HOME
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.seat import MIND, look
from policy.automata.automaton import Automaton
from policy.automata.settings import Settings
from policy.rollouts import UNTRIED
from policy.settings import LearnSettings

_FLATTENING = 2.0  # the temperature at which the policy proposes actions
_EVALUATION_SPAN_HP = 6.0


class Selection(Protocol):
    needs_keys: bool

    def choose(
        self,
        logits: np.ndarray,
        legal: np.ndarray,
        keys: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """(rows, tried actions) distinct legal choices, filled up with UNTRIED. `keys`
        are coarse states.
        """

    def learn(self, worths: np.ndarray) -> None:
        """Take the rollouts' results for the last `choose`."""

    def state(self) -> np.ndarray:
        """What has been learned, as bytes."""

    def restore(self, state: np.ndarray) -> None: ...


@compiler(_nrt=False)
def _draw(odds: np.ndarray, draws: np.ndarray, tried: np.ndarray) -> None:
    """Without replacement, in proportion to the odds, which are used up."""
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
    """From the policy, flattened by a temperature, or mixed with a chance of a random
    action (epsilon-greedy).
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
            odds += self._exploration * (
                legal / legal.sum(1, keepdims=True, dtype=np.float32) - odds
            )
        tried = np.full((len(logits), self._count), UNTRIED)
        _draw(odds, rng.random(tried.shape), tried)
        return tried

    def learn(self, worths: np.ndarray) -> None:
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

    def learn(self, worths: np.ndarray) -> None:
        """An action is evaluated against the others that were tried in its state, since
        states differ far more.
        """
        evaluations = 0.5 + 0.5 * np.tanh(
            (worths - np.nanmean(worths, 1, keepdims=True)) / _EVALUATION_SPAN_HP
        )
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
def _coarse_key(bout: Any, roster: Any, mind: Any) -> int:
    look(bout.seats[HOME], bout.seen, roster, bout.home ^ HOME, mind)
    named = mind.measures.named
    key = 2 * (named.own.height > 0) + (named.other.shot_gap > 0)
    key = 4 * key + named.other.posture
    key = 3 * key + (
        0 if named.other.busy < 6 else 1 if named.other.attack_in < -10 else 2
    )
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
    minds: np.ndarray,
    keys: np.ndarray,
) -> None:
    for index in range(len(rows)):
        keys[index] = _coarse_key(
            states[rows[index]], rosters[states[rows[index]].home], minds[0]
        )


def coarse_keys(
    states: np.ndarray, rows: np.ndarray, rosters: np.ndarray
) -> np.ndarray:
    """One of 1,536 keys per state, from what the player predicts: an automaton needs
    its stimuli to recur.
    """
    keys = np.empty(len(rows), np.int64)
    _coarse_keys(states, rows, rosters, np.zeros(1, MIND), keys)
    return keys
