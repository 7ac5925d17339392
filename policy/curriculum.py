"""The stages of a league, and whom a learner meets in each.

Self-play never finds a tactic that takes long to learn, such as a throw with its
follow-up: the opponent adapts to the first clumsy tries, and so they stop paying. That
is why the last stage is against opponents that stand still. There are many of them,
since against a single one the learner finds one trick and forgets the rest.
"""

from typing import NamedTuple

from policy.learner import Hyperparameters
from policy.opponents import OpponentKind
from policy.settings import LearnSettings

_EXPLOITERS_FROM = 0.4
_SELF_PLAY_UNTIL = 0.74
_BOLD_RATE_SHARE = 0.5


class Stage(NamedTuple):
    """A part of the schedule.

    Attributes:
        opponents: The kind that each actor plays against. Sparring partners take every
            second place.
        is_frozen: Whether the opponents have stopped learning.
    """

    opponents: tuple[OpponentKind, ...]
    is_frozen: bool = False


def _kinds(names: str) -> tuple[OpponentKind, ...]:
    return tuple(OpponentKind[name] for name in names.split())


_FIRST = Stage(
    _kinds("RULES CURRENT RANDOM CURRENT EARLIER STYLED EARLIER STYLED CURRENT CURRENT")
)
SELF_PLAY = Stage(
    _kinds(
        "RULES CURRENT RANDOM CURRENT EXPLOITER STYLED EARLIER STYLED CURRENT CURRENT"
    )
)
_FROZEN = Stage(
    _kinds(
        "RULES CURRENT RANDOM CURRENT EXPLOITER STYLED EARLIER EARLIER EARLIER EARLIER"
    ),
    is_frozen=True,
)


def stage_at(progress: float) -> Stage:
    """Return the stage at a point of the schedule, which runs from 0 to 1."""
    if progress < _EXPLOITERS_FROM:
        return _FIRST
    return SELF_PLAY if progress < _SELF_PLAY_UNTIL else _FROZEN


def hyperparameters_at(progress: float, settings: LearnSettings) -> Hyperparameters:
    """The rates fall during self-play, and again from half as high after it."""
    if progress < _SELF_PLAY_UNTIL:
        return Hyperparameters.at(progress / _SELF_PLAY_UNTIL, settings)
    share = (progress - _SELF_PLAY_UNTIL) / (1 - _SELF_PLAY_UNTIL)
    _, policy_rate, value_rate = Hyperparameters.at(share, settings)
    temperature_hp = settings.temperatures_hp[1]
    return Hyperparameters(temperature_hp, _BOLD_RATE_SHARE * policy_rate, value_rate)


def within_self_play(progress: float) -> float:
    """Map the whole schedule to its part before the opponents are frozen."""
    return progress * _SELF_PLAY_UNTIL
