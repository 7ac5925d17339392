"""Fine-tunes a distilled student in the states that it reaches itself."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import NamedTuple

import numpy as np

from fightingice_bridge.arena import BOUT, Arena, BuiltIn, Decisions, rosters_of
from fightingice_bridge.model import Model
from policy.episodes import (
    STRETCH_FRAMES,
    DecisionSampler,
    decision_capacity,
)
from policy.matchups import model_as_opponent, sparring_partners
from policy.networks import Trainable, Weights, add_prefix, strip_prefix
from policy.opponents import Opponent, OpponentKind
from policy.rule_search import RulePlayers
from policy.selection import probabilities
from policy.settings import LearnSettings
from policy.streams import Streams
from policy.table import PolicyTable

_RATE = 0.003
_STRETCHES_PER_CYCLE = 4
_UPDATES_PER_STRETCH = 4
_ROW_SHARE = 1.0
_REVERSE_WEIGHT = 6.0  # of the reverse divergence, beside the forward one
_LARGEST_GAP = 20.0  # a logit further below the teacher's best counts as this far
_EPOCHS = 1


class _Lessons(NamedTuple):
    """The student's observations, with the teacher's logits in them."""

    slots: np.ndarray
    values: np.ndarray
    legal: np.ndarray
    logits: np.ndarray


def _targets(teacher: np.ndarray, own: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Return targets whose cross-entropy has the gradient of both divergences.

    The forward divergence asks the student to cover what the teacher does. The reverse
    one charges it for what it does instead, by how poor the teacher thinks that is. A
    row still adds up to 1, though a target may be negative.
    """
    wanted = probabilities(teacher, legal)
    chosen = probabilities(own, legal)
    least = np.float32(np.exp(-_LARGEST_GAP))
    gains = np.log((wanted + least) / (chosen + least))
    gains -= (chosen * gains).sum(1, keepdims=True)
    return np.where(legal, wanted + _REVERSE_WEIGHT * chosen * gains, np.nan)


class FineTuner:
    """Lets a student play the league, and corrects it there by its teacher.

    A small network cannot copy its teacher exactly, and this lets it spend its weights
    on the mistakes that cost most. It learns from the teacher alone and not from the
    results, so it does not come to rely on the habits of its opponents.

    Between two cycles, `state` holds all that a resume needs to go on exactly.

    Args:
        table: The policy table that the student learned from.
        student: The network to start from. It must fit by the `divergence` loss.
        settings: The number of episodes, and any sparring partners.
        seed: The entropy for the random numbers.

    Example:
        >>> tuner = FineTuner(table, student, LearnSettings(), [0])
        >>> tuner.cycle(0.0, pool)
        >>> tuner.student.weights()
    """

    def __init__(
        self,
        table: PolicyTable,
        student: Trainable,
        settings: LearnSettings,
        seed: Sequence[int],
    ) -> None:
        matchup = table.matchup
        self.student = student.copy()
        self._teacher = table.whole_teacher()
        self._count = settings.episodes
        self._rosters = [
            rosters_of(matchup.character, opponent, matchup.rules)
            for opponent in matchup.opponents
        ]
        self._rivals = [
            model_as_opponent(Model(file), matchup, OpponentKind.EARLIER)
            for file in table.rivals
        ]
        self._threats = sparring_partners(matchup, settings) + [
            model_as_opponent(Model(file), matchup, OpponentKind.FIXED)
            for file in table.threats
        ]
        rng = np.random.default_rng(seed)
        self._rule_players = [RulePlayers(self._count, rng) for _ in self._rosters]
        self._streams = Streams(self._rosters, self._count)
        self._seed = seed
        self.cycles = 0
        self.rows = 0

    def _opponents(self, stretch: int, rng: np.random.Generator) -> list[Opponent]:
        """Draw one opponent for each of eight actors."""
        character = stretch % len(self._rosters)
        searches = self._rule_players[character].searches
        groups = [self._rivals] * 3 + [self._threats or self._rivals] * 2
        return [
            *(
                Opponent(each, OpponentKind.RULES, character=character)
                for each in searches
            ),
            Opponent(BuiltIn.RANDOM, OpponentKind.RANDOM, character=character),
            *(group[rng.integers(len(group))] for group in groups),
        ]

    def _play(
        self,
        student: Trainable,
        actor: int,
        opponent: Opponent,
        rng: np.random.Generator,
    ) -> _Lessons:
        rosters = self._rosters[opponent.character]
        bouts = self._streams.next_stretch(actor, opponent, rng)
        capacity = decision_capacity(self._count * STRETCH_FRAMES, _ROW_SHARE)
        buffer = Decisions.empty(capacity, student.layout)
        no_states = np.zeros(0, BOUT)
        sampler = DecisionSampler(bouts, buffer, no_states, _ROW_SHARE, rng)
        arena = Arena(rosters, (student, opponent.player), self._count)
        arena.run(bouts, sampler)
        _, legal, slots, values = sampler.kept
        return _Lessons(slots, values, legal, self._teacher.logits(slots, values))

    def _fit(
        self, parts: Sequence[_Lessons], rate: float, rng: np.random.Generator
    ) -> None:
        lessons = _Lessons(*map(np.concatenate, zip(*parts, strict=True)))
        order = rng.permutation(len(lessons.slots))
        for rows in np.array_split(order, _UPDATES_PER_STRETCH):
            slots, values, legal, logits = (column[rows] for column in lessons)
            targets = _targets(logits, self.student.logits(slots, values), legal)
            seed = int(rng.integers(2**32))
            self.student.fit(slots, values, targets, _EPOCHS, rate, seed)

    def cycle(self, progress: float, pool: Executor) -> None:
        """Play and fit a few stretches. `progress` runs from 0 to 1 over the tuning.

        A copy of the student plays, so that each fit can run beside the next stretch.
        """
        rng = np.random.default_rng([*self._seed, self.cycles])
        rate = _RATE * (1 - progress)
        player = self.student.copy()
        first = self.cycles * _STRETCHES_PER_CYCLE
        fitting: Future[None] | None = None
        for stretch in range(first, first + _STRETCHES_PER_CYCLE):
            opponents = self._opponents(stretch, rng)
            fit_rng, *generators = rng.spawn(1 + len(opponents))
            play = partial(self._play, player)
            parts = list(pool.map(play, range(len(opponents)), opponents, generators))
            self.rows += sum(len(each.slots) for each in parts)
            if fitting:
                fitting.result()
            fitting = pool.submit(self._fit, parts, rate, fit_rng)
        if fitting:
            fitting.result()
        self.cycles += 1
        # The optimiser starts afresh, as it would after a resume.
        self.student = self.student.copy()

    def state(self) -> Weights:
        state = {"counts": np.array([self.cycles, self.rows])}
        state |= add_prefix("student:policy", self.student.weights())
        state |= self._streams.state()
        for character, players in enumerate(self._rule_players):
            state |= add_prefix(f"rules{character}", players.state())
        return state

    def restore(self, state: Weights) -> None:
        self.cycles, self.rows = state["counts"].tolist()
        self.student = self.student.copy(strip_prefix("student:policy", state))
        self._streams.restore(state)
        for character, players in enumerate(self._rule_players):
            players.restore(strip_prefix(f"rules{character}", state))
