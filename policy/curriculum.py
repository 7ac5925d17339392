"""The stages of a league, and whom a learner meets in each.

Self-play and play against frozen opponents take turns, since each finds what the other
cannot. Self-play never finds a tactic that takes long to learn, such as an attack timed
for the opponent's rise from the floor: the opponent adapts to the first clumsy tries,
and so they stop paying. Frozen opponents let it grow, but teach no defence against it.
There are many of them, since against a single one the learner finds one trick and
forgets the rest.
"""

from typing import NamedTuple

import numpy as np

from policy.learner import Hyperparameters
from policy.opponents import OpponentKind
from policy.settings import LearnSettings

# In self-play, what it must be worth to move a logit 1 away from its recent average.
_MAGNET_HP = 1.5


class Stage(NamedTuple):
    """A part of the schedule.

    Attributes:
        share: Its share of the schedule.
        opponents: The kind that each actor plays against. Sparring partners take every
            second place.
        rate_share: Its first learning rate, as a share of the one in the settings.
        is_frozen: Whether the opponents have stopped learning.
        trains_exploiters: Whether best responses to the learner are learned too.
        attacker_share: The share of its earlier players that are attackers, which are
            the policies with which the frozen stages ended.
    """

    share: float
    opponents: tuple[OpponentKind, ...]
    rate_share: float = 0.67
    is_frozen: bool = False
    trains_exploiters: bool = False
    attacker_share: float = 0.25


def _kinds(**counts: int) -> tuple[OpponentKind, ...]:
    """So many of each kind."""
    return tuple(
        OpponentKind[name.upper()]
        for name, count in counts.items()
        for _ in range(count)
    )


# The opponents in whose company a policy table is filled.
WHOLE_LEAGUE = _kinds(rules=2, current=3, random=1, exploiter=1, styled=1, earlier=2)

_OPENING = _kinds(rules=1, current=4, random=1, styled=2, earlier=2)
_FIRST_FROZEN = _kinds(rules=1, current=1, random=1, styled=2, earlier=5)
_FROZEN = _kinds(rules=1, exploiter=1, random=1, styled=2, earlier=5)
# Hardly anyone else may take part. The learner would come to rely on their mistakes,
# and an opponent that does not make those could then beat it by hundreds of HP.
_ITSELF = _kinds(current=9, styled=1)
# Self-play alone leaves a cautious player, which waits for an opponent that stalls.
# Attackers keep its tactics sharp, and tables of rules make it go after the others.
# Both places for rules are even ones, which sparring partners do not take.
_FINISH = _kinds(rules=1, current=3) + _kinds(rules=1, exploiter=3, earlier=2)

STAGES = (
    Stage(0.12, _OPENING, rate_share=1.0),
    Stage(0.09, _FIRST_FROZEN, is_frozen=True),
    Stage(0.15, _ITSELF, trains_exploiters=True),
    Stage(0.09, _FROZEN, is_frozen=True),
    Stage(0.14, _ITSELF, trains_exploiters=True),
    Stage(0.41, _FINISH, trains_exploiters=True, attacker_share=1.0),
)


def _edges() -> np.ndarray:
    """The points of the schedule at which the stages begin, and then its end."""
    return np.cumsum([0, *(stage.share for stage in STAGES)])


def stage_at(progress: float) -> int:
    """Return the index of the stage at a point of the schedule, from 0 to 1."""
    return int(np.searchsorted(_edges()[1:-1], progress, "right"))


def hyperparameters_at(progress: float, settings: LearnSettings) -> Hyperparameters:
    """The rates fall during each stage, and the temperature during the first."""
    index = stage_at(progress)
    stage = STAGES[index]
    share = (progress - float(_edges()[index])) / stage.share
    falling = Hyperparameters.at(share, settings)
    last_temperature_hp = settings.temperatures_hp[1]
    return falling._replace(
        temperature_hp=last_temperature_hp if index else falling.temperature_hp,
        policy_rate=stage.rate_share * falling.policy_rate,
        magnet_hp=0.0 if stage.is_frozen else _MAGNET_HP,
    )
