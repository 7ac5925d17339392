"""The stages of a league, and whom a learner meets in each.

Self-play and play against frozen opponents take turns, since each finds what the other
cannot. Self-play never finds a tactic that takes long to learn, such as an attack timed
for the opponent's rise from the floor: the opponent adapts to the first clumsy tries,
and so they stop paying. Frozen opponents let it grow, but teach no defence against it.
There are many of them, since against a single one the learner finds one trick and
forgets the rest.
"""

from typing import NamedTuple

from policy.learner import Hyperparameters
from policy.opponents import OpponentKind
from policy.settings import LearnSettings

# In self-play, what it must be worth to move a logit 1 away from its recent average.
_MAGNET_HP = 1.5


class Stage(NamedTuple):
    """A part of the schedule.

    Attributes:
        start: The point of the schedule at which it begins.
        end: The point at which it ends.
        opponents: The kind that each actor plays against. Sparring partners take every
            second place.
        rate_share: Its first learning rate, as a share of the one in the settings.
        is_frozen: Whether the opponents have stopped learning.
    """

    start: float
    end: float
    opponents: tuple[OpponentKind, ...]
    rate_share: float
    is_frozen: bool = False


def _kinds(**counts: int) -> tuple[OpponentKind, ...]:
    """So many of each kind."""
    return tuple(
        OpponentKind[name.upper()]
        for name, count in counts.items()
        for _ in range(count)
    )


OPENING = Stage(
    start=0.0,
    end=0.22,
    opponents=_kinds(rules=1, current=4, random=1, styled=2, earlier=2),
    rate_share=1.0,
)
TACTICS = Stage(
    start=OPENING.end,
    end=0.36,
    opponents=_kinds(rules=1, current=1, random=1, styled=2, earlier=5),
    rate_share=0.67,
    is_frozen=True,
)
# Hardly anyone else may take part. The learner would come to rely on their mistakes,
# and an opponent that does not make those could then beat it by hundreds of HP.
CAREFUL = Stage(
    start=TACTICS.end,
    end=0.79,
    opponents=_kinds(current=9, styled=1),
    rate_share=0.67,
)
BOLD = Stage(
    start=CAREFUL.end,
    end=1.0,
    opponents=_kinds(rules=1, exploiter=1, random=1, styled=2, earlier=5),
    rate_share=0.5,
    is_frozen=True,
)
STAGES = (OPENING, TACTICS, CAREFUL, BOLD)

# The opponents in whose company a policy table is filled.
WHOLE_LEAGUE = _kinds(rules=1, current=3, random=1, exploiter=1, styled=2, earlier=2)


def stage_at(progress: float) -> Stage:
    """Return the stage at a point of the schedule, which runs from 0 to 1."""
    return next((stage for stage in STAGES if progress < stage.end), BOLD)


def hyperparameters_at(
    stage: Stage, progress: float, settings: LearnSettings
) -> Hyperparameters:
    """The rates fall during each stage, and the temperature during the first."""
    share = max(progress - stage.start, 0) / (stage.end - stage.start)
    falling = Hyperparameters.at(share, settings)
    last_temperature_hp = settings.temperatures_hp[1]
    return falling._replace(
        temperature_hp=(
            falling.temperature_hp if stage == OPENING else last_temperature_hp
        ),
        policy_rate=stage.rate_share * falling.policy_rate,
        magnet_hp=0.0 if stage.is_frozen else _MAGNET_HP,
    )
