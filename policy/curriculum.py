"""The three stages of a league, and whom a learner meets in each.

Self-play alone never finds a tactic that takes long to learn, such as a throw with its
follow-up: the opponent adapts to the first clumsy tries, and so they stop paying. That
is why the middle stage is against a policy that stands still. The last stage then
learns to defend against what was found.
"""

from typing import NamedTuple

from policy.opponents import OpponentKind

COOLING_SHARE = 0.35  # of the schedule, after which the temperature stays as it is

_FREEZING_FROM = 0.25
_FREEZING_UNTIL = 0.52


class Stage(NamedTuple):
    """A part of the schedule.

    Attributes:
        opponents: The kind that each actor plays against. Sparring partners take every
            second place.
        is_frozen: Whether the policy of the first stage stands in for the current one.
    """

    opponents: tuple[OpponentKind, ...]
    is_frozen: bool = False


def _kinds(names: str) -> tuple[OpponentKind, ...]:
    return tuple(OpponentKind[name] for name in names.split())


FIRST_STAGE = Stage(
    _kinds("RULES CURRENT RANDOM CURRENT EARLIER STYLED EARLIER STYLED CURRENT CURRENT")
)
_MIDDLE_STAGE = Stage(
    _kinds("RULES FROZEN RANDOM FROZEN FROZEN STYLED FROZEN FROZEN FROZEN FROZEN"),
    is_frozen=True,
)
LAST_STAGE = Stage(
    _kinds(
        "RULES CURRENT RANDOM CURRENT EXPLOITER STYLED EARLIER FROZEN CURRENT FROZEN"
    )
)


def stage_at(progress: float) -> Stage:
    """Return the stage at a point of the schedule, which runs from 0 to 1."""
    if progress < _FREEZING_FROM:
        return FIRST_STAGE
    return _MIDDLE_STAGE if progress < _FREEZING_UNTIL else LAST_STAGE
