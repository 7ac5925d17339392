"""The values that a gene may take, and how one is drawn."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_UNSEEN_SHARE = 0.1
_LADDER_SPREAD = 0.9


@dataclass(frozen=True)
class Span:
    """A number between two bounds, on a logarithmic scale."""

    low: float
    high: float
    whole: bool = False

    def draw(self, rng: np.random.Generator, samples: Sequence[Any] = ()) -> Any:
        """Draw evenly, or from the kernel density of two or more good `samples`.

        The density's bandwidth is a tenth of the range.
        """
        low = math.log(self.low)
        high = math.log(self.high)
        if len(samples) < 2:
            exponent = rng.uniform(low, high)
        else:
            exponent = rng.normal(math.log(rng.choice(samples)), (high - low) / 10)
        value = math.exp(exponent)
        rounded = round(value) if self.whole else float(f"{value:.2g}")
        return min(max(rounded, self.low), self.high)


@dataclass(frozen=True)
class Options:
    """One of some values. `prior` gives their odds, which by default are equal."""

    values: Sequence[Any]
    prior: Sequence[float] | None = None

    def draw(self, rng: np.random.Generator, samples: Sequence[Any] = ()) -> Any:
        """Draw by the prior; or, given as many good `samples` as values, by counts.

        A value that no sample has keeps a small chance, unless its prior is zero.
        """
        odds = np.ones(len(self.values))
        if self.prior is not None:
            odds = np.array(self.prior, float)
        if len(samples) >= len(self.values):
            counts = Counter(samples)
            unseen = _UNSEEN_SHARE * len(samples) / len(self.values)
            seen = np.array([counts[value] or unseen for value in self.values])
            odds = np.where(odds > 0, seen, 0)
        return self.values[rng.choice(len(self.values), p=odds / odds.sum())]


@dataclass(frozen=True)
class Ladder:
    """One of some numbers in rising order, where neighbours behave alike."""

    values: Sequence[float]

    def draw(self, rng: np.random.Generator, samples: Sequence[Any] = ()) -> Any:
        """Draw evenly; or, given good `samples`, at or beside one of them."""
        if not samples:
            return self.values[int(rng.integers(len(self.values)))]
        sample = rng.choice(samples)
        nearest = int(np.abs(np.array(self.values) - sample).argmin())
        place = nearest + round(rng.normal(0, _LADDER_SPREAD))
        return self.values[min(max(place, 0), len(self.values) - 1)]


Gene = Span | Options | Ladder


def flag(probability: float) -> Options:
    """True with that probability, and else False."""
    return Options((False, True), (1 - probability, probability))
