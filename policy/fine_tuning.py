"""Tuning a student of a table by rollouts in the states that it reaches itself."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge.arena import BuiltIn, rosters_of
from fightingice_bridge.model import Model
from policy.exploiters import Exploiter
from policy.learner import Hyperparameters, Kind, Learner, Opponent
from policy.networks import NewNetwork, Trainable, Weights, add_prefix, strip_prefix
from policy.selection import new_selection
from policy.settings import LearnSettings
from policy.table import PolicyTable

_STUDENT_RATE = 0.002
_CRITIC_RATE = 0.0005
_STUDENT_SETTINGS = {"selection": "policy", "policy_epochs": 2, "value_epochs": 1}
_CYCLES_PER_TERM = 8
_EARLIER_LANES = 6
_THREAT_LANES = 2


class FineTuner:
    """A small network cannot copy its teacher, and this lets it spend its weights on
    what wins.

    It stays anchored to the teacher: left free, it learns to beat these rivals and does
    worse against others. The student must fit by `divergence`, and the table must have
    a critic. With a `partner`, it is hardened too.
    """

    def __init__(
        self,
        table: PolicyTable,
        student: Trainable,
        settings: LearnSettings,
        new_network: NewNetwork,
        seed: Sequence[int],
        partner: Exploiter | None = None,
    ) -> None:
        assert table.critic
        settings = settings.model_copy(update=_STUDENT_SETTINGS)
        matchup = table.matchup
        rosters = rosters_of(matchup.character, matchup.opponent, matchup.rules)
        critic = table.critic.network(new_network)
        self._learner = Learner(
            rosters,
            settings,
            student.copy(),
            critic,
            new_selection(settings, 0),
            Model(table.teacher),
        )
        self._rivals, self._threats = (
            [Model(file) for file in files] for files in (table.rivals, table.threats)
        )
        self._seed = seed
        self._partner = partner
        self.cycles = self.rows = 0

    @property
    def student(self) -> Trainable:
        return self._learner.policy

    @property
    def at_checkpoint(self) -> bool:
        """Only then does `state` hold all that is needed to go on as if unbroken."""
        return self.cycles % _CYCLES_PER_TERM == 0

    def _opponents(self, rng: np.random.Generator) -> list[Opponent]:
        rivals = self._rivals
        threats = self._threats
        lanes = self._partner.opponents(rng) if self._partner else []
        if threats:
            lanes += [
                Opponent(threats[index], Kind.FIXED)
                for index in rng.integers(len(threats), size=_THREAT_LANES)
            ]
        earlier = rng.integers(len(rivals), size=_EARLIER_LANES - len(lanes))
        lanes += [Opponent(rivals[index], Kind.EARLIER) for index in earlier]
        return [
            Opponent(BuiltIn.RANDOM, Kind.RANDOM),
            Opponent(rivals[0], Kind.CURRENT),
            *lanes,
        ]

    def cycle(self, progress: float, pool: Executor) -> None:
        """Learn for a moment, at a point of the schedule from 0 to 1."""
        rng = np.random.default_rng([*self._seed, self.cycles])
        if self._partner:
            self.rows += self._partner.cycle(self.student, rng, pool)
        hyperparameters = Hyperparameters(
            self._learner.settings.temperatures_hp[1],
            _STUDENT_RATE * (1 - progress),
            _CRITIC_RATE,
        )
        self.rows += self._learner.cycle(
            self._opponents(rng), hyperparameters, rng, pool
        )
        self.cycles += 1
        if self.at_checkpoint:
            # optimisers start afresh, as they would after a resume
            self.restore(self.state())

    def state(self) -> Weights:
        state = {"counts": np.array([self.cycles, self.rows])} | add_prefix(
            "student", self._learner.state()
        )
        return state | (
            add_prefix("partner", self._partner.state()) if self._partner else {}
        )

    def restore(self, state: Weights) -> None:
        self.cycles, self.rows = state["counts"].tolist()
        self._learner.restore(strip_prefix("student", state))
        if self._partner:
            self._partner.restore(strip_prefix("partner", state))
