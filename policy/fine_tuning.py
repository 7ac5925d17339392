"""Fine-tunes a distilled student by rollouts in the states that it reaches itself."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge.arena import BuiltIn, rosters_of
from fightingice_bridge.model import Model
from policy.exploiters import Exploiter
from policy.league import sparring_partners
from policy.learner import Hyperparameters, Learner, Opponent, OpponentKind
from policy.networks import NewNetwork, Trainable, Weights, add_prefix, strip_prefix
from policy.selection import new_selection
from policy.settings import LearnSettings
from policy.table import PolicyTable

_STUDENT_RATE = 0.002
_CRITIC_RATE = 0.0005
_STUDENT_SETTINGS = {"selection": "policy", "policy_epochs": 2, "value_epochs": 1}
_CYCLES_PER_CHECKPOINT = 8
_EARLIER_ACTORS = 6
_THREAT_ACTORS = 2


class FineTuner:
    """Improves a student by the policy gradient, while it goes on copying its teacher.

    A small network cannot copy its teacher exactly, and this lets it spend its weights
    on what wins. It stays anchored to the teacher, because otherwise it learns to beat
    the table's rivals and does worse against others.

    Args:
        table: The policy table that the student learned from. It must have a critic.
        student: The network to start from. It must fit by the `divergence` loss.
        settings: The settings of rollouts and episodes, and any sparring partners.
        new_network: Builds the critic's network.
        seed: The entropy for the random numbers.
        exploiter: If given, the student is also hardened against it.
    """

    def __init__(
        self,
        table: PolicyTable,
        student: Trainable,
        settings: LearnSettings,
        new_network: NewNetwork,
        seed: Sequence[int],
        exploiter: Exploiter | None = None,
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
        self._rivals = [Model(file) for file in table.rivals]
        self._threats = [
            Opponent(Model(file), OpponentKind.FIXED) for file in table.threats
        ]
        self._threats += sparring_partners(matchup, settings)
        self._seed = seed
        self._exploiter = exploiter
        self.cycles = 0
        self.rows = 0

    @property
    def student(self) -> Trainable:
        return self._learner.policy

    @property
    def at_checkpoint(self) -> bool:
        """Whether a resume from `state` would now go on exactly as an unbroken run."""
        return self.cycles % _CYCLES_PER_CHECKPOINT == 0

    def _opponents(self, rng: np.random.Generator) -> list[Opponent]:
        """Draw one opponent for each actor."""
        rivals = self._rivals
        threats = self._threats
        actors = self._exploiter.opponents(rng) if self._exploiter else []
        if threats:
            actors += [
                threats[index]
                for index in rng.integers(len(threats), size=_THREAT_ACTORS)
            ]
        earlier = rng.integers(len(rivals), size=_EARLIER_ACTORS - len(actors))
        actors += [Opponent(rivals[index], OpponentKind.EARLIER) for index in earlier]
        return [
            Opponent(BuiltIn.RANDOM, OpponentKind.RANDOM),
            Opponent(rivals[0], OpponentKind.CURRENT),
            *actors,
        ]

    def cycle(self, progress: float, pool: Executor) -> None:
        """Run one learning cycle. `progress` is the point of the schedule, 0 to 1."""
        rng = np.random.default_rng([*self._seed, self.cycles])
        if self._exploiter:
            self.rows += self._exploiter.cycle(self.student, rng, pool)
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
        state = {"counts": np.array([self.cycles, self.rows])}
        state |= add_prefix("student", self._learner.state())
        if self._exploiter:
            state |= add_prefix("partner", self._exploiter.state())
        return state

    def restore(self, state: Weights) -> None:
        self.cycles, self.rows = state["counts"].tolist()
        self._learner.restore(strip_prefix("student", state))
        if self._exploiter:
            self._exploiter.restore(strip_prefix("partner", state))
