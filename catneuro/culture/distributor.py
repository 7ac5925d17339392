"""Knowledge distribution by name, for Python callers and for compiled loops."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catneuro.culture.competitive import (
    at_random,
    auction,
    majority,
    roulette,
    weighted_majority,
)
from catneuro.culture.cooperative import (
    prisoners_dilemma,
    stackelberg,
    stackelberg_published,
    stag_hunt,
)
from catneuro.culture.errors import CultureError, unknown
from catneuro.culture.plugins import load_plugin
from catneuro.culture.society import (
    MEMORY,
    Integers,
    Rules,
    Society,
    inline,
    new_society,
    settle,
)
from catneuro.culture.user_game import Game, checked_sources, play_game

_GAMES = {
    "stag-hunt": stag_hunt,
    "weighted-majority": weighted_majority,
    "prisoners-dilemma": prisoners_dilemma,
    "stackelberg": stackelberg,
    "stackelberg-published": stackelberg_published,
    "majority": majority,
    "auction": auction,
    "roulette": roulette,
    "random": at_random,
}
DISTRIBUTIONS = tuple(_GAMES)

# Sums and differences of fitness must stay finite.
_FITNESS_LIMIT = 1e290


@inline
def distribute_by_number(game: int, society: Society, rng: np.random.Generator) -> None:
    """Play `DISTRIBUTIONS[game]`.

    A compiled loop that took the game itself as an argument could not be cached.
    """
    if game == 0:
        stag_hunt(society, rng)
    elif game == 1:
        weighted_majority(society, rng)
    elif game == 2:
        prisoners_dilemma(society, rng)
    elif game == 3:
        stackelberg(society, rng)
    elif game == 4:
        stackelberg_published(society, rng)
    elif game == 5:
        majority(society, rng)
    elif game == 6:
        auction(society, rng)
    elif game == 7:
        roulette(society, rng)
    else:
        at_random(society, rng)
    settle(society)


def _user_game(name: str) -> Game | None:
    if ":" in name:
        return load_plugin(name, "play", "payoff", "outcome")
    if name not in _GAMES:
        raise unknown("distribution", name, [*DISTRIBUTIONS, "module:object"])
    return None


def check_distribution(name: str) -> str:
    """Return `name` if it is in `DISTRIBUTIONS` or loads as `module:object`."""
    _user_game(name)
    return name


class Distributor:
    """Assigns knowledge sources to one population, generation after generation.

    Args:
        distribution: One of `DISTRIBUTIONS`, or your own `Game` as `module:object`.
        neighbours: Row i lists the neighbours of individual i.
        rules: The number of sources, and which of them suit which individuals.

    Example:
        >>> from catneuro.culture import Distributor, Rules, neighbours
        >>> rules = Rules(n_sources=2, ladder=(0, 1))
        >>> distributor = Distributor("stag-hunt", neighbours(4, "ring"), rules)
        >>> rng = np.random.default_rng(0)
        >>> distributor.distribute([1, 2, 3, 4], distributor.sources, rng).tolist()
        [0, 0, 0, 1]
    """

    def __init__(
        self, distribution: str, neighbours: NDArray[np.integer], rules: Rules
    ) -> None:
        self.distribution = distribution
        self.society = new_society(neighbours, rules)
        self._user_game = _user_game(distribution)
        self._memories: list[dict[str, Any]] = [{} for _ in neighbours]

    @property
    def sources(self) -> Integers:
        """Each individual's current source. At first they are assigned in turn."""
        return self.society.sources.astype(np.int64)

    def distribute(
        self, fitness: ArrayLike, sources: ArrayLike, rng: np.random.Generator
    ) -> Integers:
        """Return each individual's next source.

        Call this once in every generation, because the games count generations. Higher
        fitness is better. NaN and minus infinity count as the worst fitness present.
        """
        society = self.society
        values = np.asarray(fitness, np.float64)
        if values.shape != society.fitness.shape:
            raise CultureError(
                f"Expected {len(society.fitness)} fitness values, but got the shape"
                f" {values.shape}."
            )
        self._set_sources(sources, "The sources")
        valid = values > -np.inf
        worst = values[valid].min() if valid.any() else 0.0
        values = np.where(valid, values, worst)
        society.fitness[:] = values.clip(-_FITNESS_LIMIT, _FITNESS_LIMIT)
        if self._user_game is None:
            _GAMES[self.distribution](society, rng)
        else:
            play_game(self._user_game, society, self._memories, rng)
        settle(society)
        return self.sources

    def _set_sources(self, sources: ArrayLike, what: str) -> None:
        self.society.sources[:] = checked_sources(sources, self.society, what)
        self.society.chosen[:] = self.society.sources

    def state(self) -> dict[str, Any]:
        """Everything that the game remembers, as values that strict JSON can hold."""
        arrays = {
            name: getattr(self.society, name).tolist() for name in ("sources", *MEMORY)
        }
        return {**arrays, "memories": copy.deepcopy(self._memories)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Continue from the `state` of a distributor made with the same arguments."""
        try:
            for name in MEMORY:
                array = getattr(self.society, name)
                array[...] = np.reshape(state[name], array.shape)
            self._set_sources(state["sources"], "Sources")
            self._memories = copy.deepcopy(list(state["memories"]))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise CultureError(
                f"The saved state of {self.distribution} does not fit: {error!r}"
            ) from error
