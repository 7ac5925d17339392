"""A user's own knowledge sources, which are numbered after the five built-in ones."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from catneuro.catgame.errors import CATGameError
from catneuro.culture.flow import NEUTRAL
from catneuro.culture.plugins import load_plugin
from catneuro.culture.society import Floats


class Source(Protocol):
    """A numeric knowledge source of your own.

    It may have an attribute `exploration`, from 1 (exploits) to 5 (explores). The more
    it explores, the less fit are the individuals that get it. The default is 3.

    Example:
        >>> class Midpoint:
        ...     exploration = 2
        ...
        ...     def influence(self, point, accepted, rng):
        ...         return (point + rng.choice(accepted)) / 2
    """

    def influence(
        self, point: Floats, accepted: Floats, rng: np.random.Generator
    ) -> ArrayLike:
        """Where `point` goes next.

        `accepted` has this generation's best points, best first.

        Every coordinate is scaled to [-1, 1], and the answer is clipped to that.
        """


class UserSources:
    """Loads a user's sources, and checks them and their answers."""

    def __init__(self, sources: Sequence[str | Source]) -> None:
        self._sources = [
            load_plugin(source, "influence") if isinstance(source, str) else source
            for source in sources
        ]
        self.exploration = tuple(
            getattr(source, "exploration", NEUTRAL) for source in self._sources
        )
        for source, exploration in zip(self._sources, self.exploration, strict=True):
            if not callable(getattr(source, "influence", None)):
                raise CATGameError(
                    f"A knowledge source needs a method influence, which {source!r}"
                    " lacks."
                )
            if not isinstance(exploration, int | float) or not 1 <= exploration <= 5:
                raise CATGameError(
                    "The exploration of a source is a number from 1 to 5, not"
                    f" {exploration!r}."
                )

    def __len__(self) -> int:
        return len(self._sources)

    def extend(self, ladder: Sequence[int], first: int) -> tuple[int, ...]:
        """The ladder with a rung for each of these sources, numbered from `first`.

        Explorers stand low on it.
        """
        rungs = list(ladder)
        for number, exploration in enumerate(self.exploration, first):
            exploitation = (5 - exploration) / 4
            rungs.insert(1 + round(exploitation * (len(rungs) - 2)), number)
        return tuple(rungs)

    def move(
        self, which: int, point: Floats, accepted: Floats, rng: np.random.Generator
    ) -> Floats:
        """Where the source numbered `which` moves `point`, clipped to the box."""
        source = self._sources[which]
        moved = np.asarray(source.influence(point.copy(), accepted.copy(), rng))
        if (
            moved.shape != point.shape
            or moved.dtype.kind not in "fiu"
            or np.isnan(moved).any()
        ):
            raise CATGameError(
                f"{type(source).__name__}.influence must return {len(point)} numbers,"
                f" not {moved!r}."
            )
        return moved.clip(-1.0, 1.0)
