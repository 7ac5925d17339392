"""Rollouts for one player against opponents that do not learn: fine-tuning a student, and finding a best response."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge.arena import BuiltIn, Network, Player, rosters_of
from fightingice_bridge.model import Matchup, Model
from policy.allowance import Allowance
from policy.league import matchup_of, new_trainee
from policy.networks import NewNetwork, Trainable
from policy.selection import new_selection
from policy.settings import LearnSettings
from policy.table import PolicyTable
from policy.trainee import Kind, Opponent, Pace, Trainee

_STUDENT_RATE, _CRITIC_RATE = 0.002, 0.0005
_STUDENT_SETTINGS = {"selection": "policy", "policy_epochs": 2, "value_epochs": 1}
_RESPONSE_LANES = 8

OnProgress = Callable[[float], object]


def _coach(
    trainee: Trainee,
    opponents: Callable[[], Sequence[Opponent]],
    pace_at: Callable[[float], Pace],
    allowance: Allowance,
    rng: np.random.Generator,
    pool: Executor,
    on_progress: OnProgress,
) -> Trainable:
    rows = 0
    while (progress := allowance.progress(rows)) < 1:
        on_progress(progress)
        rows += trainee.cycle(opponents(), pace_at(progress), rng, pool)
    return trainee.policy


class Coach:
    """Improves students of one table by rollouts in the states that they themselves reach.

    A small network cannot copy its teacher, and this lets it spend its weights on what wins. It stays anchored to the
    teacher: left free, it learns to beat these rivals and does worse against others.
    """

    def __init__(self, table: PolicyTable, critic: Trainable, settings: LearnSettings, pool: Executor) -> None:
        self._critic, self._pool, self._settings = critic, pool, settings.model_copy(update=_STUDENT_SETTINGS)
        self._rosters = rosters_of(table.matchup.character, table.matchup.opponent, table.matchup.rules)
        self._teacher, self._rivals = Model(table.teacher), [Model(rival) for rival in table.rivals]

    def tune(
        self,
        student: Trainable,
        threats: Sequence[Player],
        allowance: Allowance,
        rng: np.random.Generator,
        on_progress: OnProgress,
    ) -> Trainable:
        """The student must fit by `divergence`. `threats` are players to prepare for, such as a best response."""
        settings, rivals = self._settings, self._rivals
        networks = student.copy(), self._critic.copy()
        trainee = Trainee(self._rosters, settings, *networks, new_selection(settings, 0), self._teacher)

        def opponents() -> list[Opponent]:
            lanes = [Opponent(BuiltIn.RANDOM, Kind.RANDOM), Opponent(rivals[0], Kind.CURRENT)]
            lanes += [Opponent(rivals[index], Kind.EARLIER) for index in rng.integers(len(rivals), size=6)]
            if threats:
                lanes[2::3] = (Opponent(threats[index], Kind.FIXED) for index in rng.integers(len(threats), size=2))
            return lanes

        def pace_at(progress: float) -> Pace:
            return Pace(settings.temperatures_hp[1], _STUDENT_RATE * (1 - progress), _CRITIC_RATE)

        return _coach(trainee, opponents, pace_at, allowance, rng, self._pool, on_progress)


def best_response(
    target: Network,
    matchup: Matchup,
    settings: LearnSettings,
    new_network: NewNetwork,
    allowance: Allowance,
    rng: np.random.Generator,
    pool: Executor,
    on_progress: OnProgress,
) -> tuple[Trainable, Matchup]:
    """A fresh player of the opposing character, learned against the target alone. `matchup` is the target's."""
    reverse = matchup_of(matchup.opponent, matchup.character, matchup.rules, settings)
    trainee, lanes = new_trainee(reverse, settings, new_network, rng), [Opponent(target, Kind.FIXED)] * _RESPONSE_LANES
    return _coach(trainee, lambda: lanes, lambda at: Pace.at(at, settings), allowance, rng, pool, on_progress), reverse
