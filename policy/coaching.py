"""Rollouts for one player against opponents that do not learn: fine-tuning a student, and finding a best response."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge.arena import BuiltIn, Network, Player, rosters_of
from fightingice_bridge.model import Matchup
from policy.allowance import Allowance
from policy.league import matchup_of, new_trainee
from policy.networks import NewNetwork, Trainable
from policy.selection import new_selection
from policy.settings import LearnSettings
from policy.trainee import Kind, Opponent, Pace, Trainee

_STUDENT_RATE, _CRITIC_RATE = 0.002, 0.0005
_STUDENT_SETTINGS = {"selection": "policy", "policy_epochs": 4, "value_epochs": 1}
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


def fine_tune(
    student: Trainable,
    matchup: Matchup,
    critic: Trainable,
    rivals: Sequence[Player],
    threats: Sequence[Player],
    settings: LearnSettings,
    allowance: Allowance,
    rng: np.random.Generator,
    pool: Executor,
    on_progress: OnProgress = lambda progress: None,
) -> Trainable:
    """Improve a student by rollouts in the states that it reaches itself.

    A small network cannot copy its teacher, and this lets it spend its weights on what wins. The first of the
    `rivals` is the strongest. `threats` are players to prepare for, such as best responses to this student.
    """
    settings = settings.model_copy(update=_STUDENT_SETTINGS)
    rosters = rosters_of(matchup.character, matchup.opponent, matchup.rules)
    trainee = Trainee(rosters, settings, student.copy(), critic.copy(), new_selection(settings, 0))

    def opponents() -> list[Opponent]:
        itself = trainee.policy if matchup.character == matchup.opponent else rivals[0]
        lanes = [Opponent(BuiltIn.RANDOM, Kind.RANDOM)]
        lanes += [Opponent(player, Kind.CURRENT) for player in (rivals[0], itself, rivals[0], itself)]
        lanes += [Opponent(rivals[index], Kind.EARLIER) for index in rng.integers(len(rivals), size=3)]
        if threats:
            lanes[3::2] = (Opponent(threats[index], Kind.FIXED) for index in rng.integers(len(threats), size=3))
        return lanes

    def pace_at(progress: float) -> Pace:
        return Pace(settings.temperatures_hp[1], _STUDENT_RATE * (1 - progress), _CRITIC_RATE)

    return _coach(trainee, opponents, pace_at, allowance, rng, pool, on_progress)


def best_response(
    target: Network,
    matchup: Matchup,
    settings: LearnSettings,
    new_network: NewNetwork,
    allowance: Allowance,
    rng: np.random.Generator,
    pool: Executor,
    on_progress: OnProgress = lambda progress: None,
) -> tuple[Trainable, Matchup]:
    """A fresh player of the opposing character, learned against the target alone. `matchup` is the target's."""
    reverse = matchup_of(matchup.opponent, matchup.character, matchup.rules, settings)
    trainee, lanes = new_trainee(reverse, settings, new_network, rng), [Opponent(target, Kind.FIXED)] * _RESPONSE_LANES
    return _coach(trainee, lambda: lanes, lambda at: Pace.at(at, settings), allowance, rng, pool, on_progress), reverse
