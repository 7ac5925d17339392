"""What can be chosen about an automaton.

Confidences are one-sided and in percent, so they start at 50.
"""

from dataclasses import astuple, dataclass
from numbers import Real
from typing import Literal, Self, get_args

from policy.automata.errors import AutomatonError

MIN_CONFIDENCE = 50.0
MAX_CONFIDENCE = 99.99

Selection = Literal["standard", "tactic"]
Anticipation = Literal["counted", "learned"]

_NO_HIGHER_THAN = (
    ("withdrawal", "support"),
    ("independence", "support"),
    ("dependence", "independence"),
)


def _check_confidence(name: str, value: float) -> None:
    if (
        not isinstance(value, Real)
        or not MIN_CONFIDENCE <= float(value) <= MAX_CONFIDENCE
    ):
        raise AutomatonError(
            f"The {name} threshold is a percentage from {MIN_CONFIDENCE:g} to"
            f" {MAX_CONFIDENCE:g}, not {value!r}."
        )


@dataclass(frozen=True)
class Thresholds:
    """The selection confidences at which a stimulant changes its role."""

    support: float = 70.0
    """At or above this, it supports its primary respondent as a tactic."""
    withdrawal: float = 70.0
    """Below this, a supporter withdraws."""
    independence: float = 70.0
    """At or above this, a follower leaves its tactic to explore."""
    dependence: float = 70.0
    """Below this, an independent follows again."""

    def __post_init__(self) -> None:
        values = vars(self)
        for name, value in values.items():
            _check_confidence(name, value)
        for lower, upper in _NO_HIGHER_THAN:
            if values[lower] > values[upper]:
                raise AutomatonError(
                    f"The thresholds are out of order: {lower} ({values[lower]:g}) must"
                    f" not be above {upper} ({values[upper]:g})."
                )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "support,withdrawal,independence,dependence"."""
        try:
            support, withdrawal, independence, dependence = map(float, text.split(","))
        except ValueError:
            raise AutomatonError(
                "Thresholds are four numbers (support, withdrawal, independence,"
                f" dependence) such as 70,70,70,70, not {text!r}."
            ) from None
        return cls(support, withdrawal, independence, dependence)

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in astuple(self))


@dataclass(frozen=True)
class Settings:
    """The defaults are Armstrong's best for a game that does not change."""

    selection: Selection = "tactic"
    """With "standard" there are no tactics and no roles, and the next three settings do
    nothing.
    """
    thresholds: Thresholds = Thresholds()
    borrowing: bool = True
    """False is the control: supporters still commit early, but no stimulant follows a
    tactic.
    """
    adaptive: bool = False
    """Raise the thresholds while supporters keep changing their minds, and lower them
    while they do not.
    """
    anticipation: Anticipation = "counted"
    """A history is expected to score its share of confident and following responses, or
    what each stimulus has.
    """
    reject_threshold: float = 95.0
    """The confidence needed that the primary respondent is above chance."""
    tie_threshold: float = 98.0
    """The confidence needed that the primary respondent is above the secondary."""
    compensation_threshold: float = MIN_CONFIDENCE
    """A history chosen with less confidence than this is rewarded for any evaluation
    above 0, if "counted".
    """

    def __post_init__(self) -> None:
        for name, names in (
            ("selection", get_args(Selection)),
            ("anticipation", get_args(Anticipation)),
        ):
            if getattr(self, name) not in names:
                raise AutomatonError(
                    f"The {name} is {' or '.join(map(repr, names))}, not"
                    f" {getattr(self, name)!r}."
                )
        if not isinstance(self.thresholds, Thresholds):
            raise AutomatonError(
                "Give the thresholds as Thresholds(70, 70, 70, 70), not"
                f" {self.thresholds!r}."
            )
        for name in "reject", "tie", "compensation":
            _check_confidence(name, getattr(self, f"{name}_threshold"))
