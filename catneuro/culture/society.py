"""What a distribution game sees: a domain's rules, and a population as plain arrays.

Higher fitness is better.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catneuro.culture.errors import CultureError
from catneuro_base.jit import compiler

# Kernels allocate nothing, so they need no reference counts, which would otherwise cost
# more than the games do.
kernel = compiler(_nrt=False)
# For helpers of kernels. These cannot be called from Python.
inline = compiler(_nrt=False, forceinline=True, no_cpython_wrapper=True)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Sources = NDArray[np.uint8]

_AUCTION_MEMORY = 3


@dataclass(frozen=True)
class Rules:
    """How a domain's knowledge sources are distributed. Sources are numbered from 0.

    Cooperation follows either `ladder` or `rank_weights`, so give exactly one of them.

    Args:
        n_sources: The number of knowledge sources.
        ladder: The source for each level of local fitness, from the worst individual
            in a neighbourhood to the best.
        rank_weights: A row of weights over the sources for each rank, best first.
            Ranks are stretched to fit the rows.
        repeatable: The sources that a draw from `rank_weights` may give to an
            individual that already holds them.
        evaluative_ladder: Every source, from exploitative to explorative. Stag-Hunt's
            evaluation steps along it, wrapping at both ends. Without it, an individual
            that did not improve takes the locally dominant source.
        cooperative_generations: Stag-Hunt cooperates for this many generations, then
            evaluates for one.
        majority_every: Generations between rounds of weighted majority, majority,
            auction, roulette and random.
        stackelberg_every: Generations between rounds of Stackelberg.
        own_progress: In the Prisoner's Dilemma, judge each neighbour against its own
            last fitness, as the dissertation's text does. Its results come from
            judging them all against the last fitness of the individual in the centre.

    Example:
        >>> rules = Rules(n_sources=3, ladder=(2, 1, 0))  # the fittest get source 0
    """

    n_sources: int
    ladder: tuple[int, ...] = ()
    rank_weights: tuple[tuple[float, ...], ...] = ()
    repeatable: tuple[int, ...] = ()
    evaluative_ladder: tuple[int, ...] = ()
    cooperative_generations: int = 5
    majority_every: int = 3
    stackelberg_every: int = 7
    own_progress: bool = False

    def __post_init__(self) -> None:
        sources = set(range(self.n_sources))
        if not 1 <= self.n_sources <= 255:
            raise CultureError(
                f"There must be from 1 to 255 knowledge sources, not {self.n_sources}."
            )
        if bool(self.ladder) == bool(self.rank_weights):
            raise CultureError(
                "The rules need either a ladder or rank_weights, and not both."
            )
        unknown = {*self.ladder, *self.repeatable} - sources
        if unknown:
            raise CultureError(
                f"Sources are numbered 0 to {self.n_sources - 1}, but the rules name"
                f" {unknown}."
            )
        if self.evaluative_ladder and sorted(self.evaluative_ladder) != sorted(sources):
            raise CultureError(
                "The evaluative ladder must hold every source once, not"
                f" {self.evaluative_ladder}."
            )
        for row in self.rank_weights:
            are_valid = all(0 <= weight < np.inf for weight in row)
            if len(row) != self.n_sources or not are_valid:
                raise CultureError(
                    f"Each rank needs {self.n_sources} weights of 0 or more, not {row}."
                )
        for name in ("cooperative_generations", "majority_every", "stackelberg_every"):
            if getattr(self, name) < 1:
                raise CultureError(
                    f"{name} must be at least 1, not {getattr(self, name)}."
                )


class Society(NamedTuple):
    """A population and its `Rules`.

    A game reads `fitness` and `sources`, and writes `chosen` and `streak`.
    """

    neighbours: NDArray[np.uint32]
    fitness: Floats
    sources: Sources
    chosen: Sources
    """The sources of the next generation. Between games it equals `sources`."""
    clock: Integers
    """One number: the generations played."""
    streak: Integers
    """Generations since each individual's last setback or change of source.

    Each game has its own rule for it. Numeric steps shrink as it grows.
    """
    previous: Floats
    """Fitness a generation ago."""
    checkpoint: Floats
    """Fitness at Stag-Hunt's last evaluation."""
    tokens: Floats
    """The auction's bids: a row of everyone's fitness for each recent generation."""
    token_owners: Sources
    weights: Floats
    """Scratch space, as are `votes`, `order` and `purse`."""
    votes: Floats
    order: Integers
    purse: Floats
    ladder: Sources
    rank_weights: Floats
    repeatable: NDArray[np.bool_]
    evaluative_ladder: Sources
    cooperative_generations: int
    majority_every: int
    stackelberg_every: int
    own_progress: bool


# The fields that carry over from one generation to the next, besides the sources
# themselves.
MEMORY = ("clock", "streak", "previous", "checkpoint", "tokens", "token_owners")


def new_society(neighbours: NDArray[np.integer], rules: Rules) -> Society:
    """A society before its first generation, with sources dealt in turn."""
    size = len(neighbours)
    n_sources = rules.n_sources
    if (
        neighbours.ndim != 2
        or not neighbours.size
        or neighbours.min() < 0
        or neighbours.max() >= size
    ):
        raise CultureError(
            "Neighbours must be a row for each individual, of numbers from 0 to"
            f" {size - 1}."
        )
    dealt = (np.arange(size) % n_sources).astype(np.uint8)
    lowest = np.finfo(np.float64).min
    return Society(
        neighbours=np.ascontiguousarray(neighbours, np.uint32),
        fitness=np.zeros(size),
        sources=dealt,
        chosen=dealt.copy(),
        clock=np.zeros(1, np.int64),
        streak=np.zeros(size, np.int64),
        previous=np.full(size, lowest),
        checkpoint=np.full(size, lowest),
        tokens=np.zeros((_AUCTION_MEMORY, size)),
        token_owners=np.zeros((_AUCTION_MEMORY, size), np.uint8),
        weights=np.zeros(n_sources),
        votes=np.zeros(n_sources),
        order=np.arange(size, dtype=np.int64),
        purse=np.zeros((_AUCTION_MEMORY, size)),
        ladder=np.array(rules.ladder, np.uint8),
        rank_weights=np.array(rules.rank_weights, np.float64).reshape(-1, n_sources),
        repeatable=np.isin(np.arange(n_sources), rules.repeatable),
        evaluative_ladder=np.array(rules.evaluative_ladder, np.uint8),
        cooperative_generations=rules.cooperative_generations,
        majority_every=rules.majority_every,
        stackelberg_every=rules.stackelberg_every,
        own_progress=rules.own_progress,
    )


@inline
def below(limit: int, rng: np.random.Generator) -> int:
    """A uniform integer in [0, limit).

    Compiled, `rng.integers` allocates and is several times slower.
    """
    return int(rng.random() * limit)


@inline
def spin(weights: Floats, rng: np.random.Generator) -> int:
    """An index drawn in proportion to `weights`, of which one at least is positive."""
    total = 0.0
    for weight in weights:
        total += weight
    mark = rng.random() * total
    reached = 0.0
    index = 0
    for k in range(len(weights) - 1):
        reached += weights[k]
        index += reached <= mark
    return index


@inline
def place_of(values: Floats, index: int) -> int:
    """The position of `index` in a stable sort from high to low.

    Counting has no branch to mispredict.
    """
    place = 0
    for other in range(len(values)):
        place += (values[other] > values[index]) | (
            (values[other] == values[index]) & (other < index)
        )
    return place


@inline
def is_due(society: Society, every: int) -> bool:
    """Whether this generation ends a cycle of `every` generations."""
    return (society.clock[0] + 1) % every == 0


@inline
def count_streaks(society: Society) -> None:
    """Count the generations for which each source was kept (Listings 6-2 to 6-5)."""
    for i in range(len(society.sources)):
        kept = society.chosen[i] == society.sources[i]
        society.streak[i] = society.streak[i] + 1 if kept else 0


@kernel
def settle(society: Society) -> None:
    """End a generation: what the game chose takes effect."""
    for i in range(len(society.sources)):
        society.sources[i] = society.chosen[i]
    for i in range(len(society.sources)):
        society.previous[i] = society.fitness[i]
    society.clock[0] += 1
