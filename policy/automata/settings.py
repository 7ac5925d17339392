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
    """The selection confidences at which a stimulus changes its role.

    Each is a percentage from 50 to 99.99.

    Args:
        support: At or above this, it supports its heaviest response as a tactic.
        withdrawal: Below this, a supporter withdraws. At most `support`.
        independence: At or above this, a follower leaves its tactic to explore. At
            most `support`.
        dependence: Below this, an independent follows again. At most `independence`.

    Example:
        >>> Thresholds.parse("90,90,90,70") == Thresholds(90, 90, 90, 70)
        True
    """

    support: float = 70.0
    withdrawal: float = 70.0
    independence: float = 70.0
    dependence: float = 70.0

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
    """How an automaton selects responses and learns.

    The defaults are Armstrong's best for a game that does not change.

    Args:
        selection: "tactic" for Tactic-Based Learning. With "standard" there are no
            tactics and no roles, and the next three settings do nothing.
        thresholds: The confidences at which a stimulus changes its role.
        borrowing: With False, supporters still commit early, but no stimulus follows a
            tactic. This is the experiments' control.
        adaptive: Raise the thresholds while supporters keep changing their responses,
            and lower them while they do not.
        anticipation: What a history is expected to score. With "counted" that is its
            share of confident and following responses. With "learned" it is what each
            stimulus has scored recently.
        reject_threshold: The confidence needed that the heaviest response is above
            chance.
        tie_threshold: The confidence needed that it is above the next heaviest.
        compensation_threshold: With "counted", a history that was chosen with less
            confidence than this is rewarded for any evaluation above 0.

    Example:
        >>> from policy.automata import Automaton
        >>> settings = Settings(anticipation="learned", adaptive=True)
        >>> Automaton(10, settings).settings.selection
        'tactic'
    """

    selection: Selection = "tactic"
    thresholds: Thresholds = Thresholds()
    borrowing: bool = True
    adaptive: bool = False
    anticipation: Anticipation = "counted"
    reject_threshold: float = 95.0
    tie_threshold: float = 98.0
    compensation_threshold: float = MIN_CONFIDENCE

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
