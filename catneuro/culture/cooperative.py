"""Stag-Hunt, the Iterated Prisoner's Dilemma and Stackelberg (Waris, chapter 6).

Each game's play, payoff and outcome are fused into one pass, because an action here is
only a fitness or a comparison.
"""

import numpy as np

from catneuro.culture.society import (
    Society,
    below,
    count_streaks,
    inline,
    is_due,
    kernel,
    place_of,
    spin,
)

_DEFECTION_REWARD = 1.5
_TOP_RUNG_STREAK = 2


@inline
def _local_range(society: Society, i: int) -> tuple[float, float]:
    """The lowest and highest fitness among individual i and its neighbours."""
    low = society.fitness[i]
    high = low
    for n in range(society.neighbours.shape[1]):
        other = society.fitness[society.neighbours[i, n]]
        low = other if other < low else low
        high = other if other > high else high
    return low, high


@inline
def _climb_ladder(society: Society, i: int) -> bool:
    """Choose i's source by its relative fitness. True if no neighbour is fitter."""
    low, high = _local_range(society, i)
    if high > low:
        height = (society.fitness[i] - low) / (high - low)
        rung = np.uint32(height * (len(society.ladder) - 1))
        society.chosen[i] = society.ladder[rung]
    return society.fitness[i] == high


@inline
def _draw_by_rank(society: Society, i: int, rng: np.random.Generator) -> bool:
    """Draw i's source with the weights for its local rank. True if it ranks first."""
    better = 0
    equal = 0
    degree = society.neighbours.shape[1]
    for n in range(degree):
        other = society.fitness[society.neighbours[i, n]]
        better += other > society.fitness[i]
        equal += other == society.fitness[i]
    # Ties fall at random, or a neighbourhood of failures would all count as its best.
    rank = better + below(equal + 1, rng)
    row = int(rank * (len(society.rank_weights) - 1) / degree + 0.5)
    total = 0.0
    for k in range(len(society.votes)):
        allowed = k != society.sources[i] or society.repeatable[k]
        society.votes[k] = society.rank_weights[row, k] if allowed else 0.0
        total += society.votes[k]
    if total > 0:
        society.chosen[i] = spin(society.votes, rng)
    return rank == 0


@inline
def _cooperate(society: Society, i: int, rng: np.random.Generator) -> bool:
    """Give i the source for its rank among its neighbours. True if it is the best."""
    if len(society.ladder):
        return _climb_ladder(society, i)
    return _draw_by_rank(society, i, rng)


@inline
def _dominant_source(society: Society, i: int) -> int:
    """The source with the largest total fitness in i's neighbourhood (Figure 6-5).

    If any fitness there is negative, all are shifted so that the lowest is 0.
    """
    floor = min(_local_range(society, i)[0], 0.0)
    for k in range(len(society.votes)):
        society.votes[k] = 0.0
    dominant = society.sources[i]
    most = society.fitness[i] - floor
    society.votes[dominant] = most
    for n in range(society.neighbours.shape[1]):
        other = society.neighbours[i, n]
        society.votes[society.sources[other]] += society.fitness[other] - floor
    for k in range(len(society.votes)):
        larger = society.votes[k] > most
        dominant = k if larger else dominant
        most = society.votes[k] if larger else most
    return dominant


@kernel
def stag_hunt(society: Society, rng: np.random.Generator) -> None:
    """All cooperate for some generations, then each checks whether it has improved."""
    if not is_due(society, society.cooperative_generations + 1):
        for i in range(len(society.sources)):
            _cooperate(society, i, rng)
            society.streak[i] += 1
        return
    steps = society.evaluative_ladder
    for i in range(len(society.sources)):
        improved = society.fitness[i] > society.checkpoint[i]
        society.checkpoint[i] = society.fitness[i]
        if not improved:
            society.streak[i] = 0
        direction = -1 if improved else 1
        for place in range(len(steps)):
            if steps[place] == society.sources[i]:
                society.chosen[i] = steps[(place + direction) % len(steps)]
        if not improved and not len(steps):
            society.chosen[i] = _dominant_source(society, i)


@kernel
def prisoners_dilemma(society: Society, rng: np.random.Generator) -> None:
    """An individual that improved defects.

    Where enough of a neighbourhood defects, its centre keeps its source. Otherwise the
    centre cooperates.
    """
    degree = society.neighbours.shape[1]
    for i in range(len(society.sources)):
        defections = int(society.fitness[i] > society.previous[i])
        for n in range(degree):
            other = society.neighbours[i, n]
            compared_with = other if society.own_progress else np.uint32(i)
            defections += society.fitness[other] > society.previous[compared_with]
        if defections * _DEFECTION_REWARD > degree + 1:
            society.streak[i] += 1
        else:
            is_best = _cooperate(society, i, rng)
            society.streak[i] = _TOP_RUNG_STREAK if is_best else 0


@inline
def _share_market(society: Society) -> None:
    """Deal equal shares, the fittest to the strongest source (Listing 6-4)."""
    fitness = society.fitness
    strength = society.weights
    turn = society.votes
    size = len(fitness)
    n_sources = len(strength)
    floor = 0.0
    for i in range(size):
        floor = min(floor, fitness[i])
    for k in range(n_sources):
        strength[k] = 0.0
    for i in range(size):
        strength[society.sources[i]] += fitness[i] - floor
    for k in range(n_sources):
        turn[place_of(strength, k)] = k
    share_size = max(size // n_sources, 1)
    for i in range(size):
        share = min(place_of(fitness, i) // share_size, n_sources - 1)
        society.chosen[i] = turn[share]


@kernel
def stackelberg(society: Society, rng: np.random.Generator) -> None:
    """The sources are the players, and move in order of strength."""
    if is_due(society, society.stackelberg_every):
        _share_market(society)
        count_streaks(society)


@kernel
def stackelberg_published(society: Society, rng: np.random.Generator) -> None:
    """Stackelberg as it ran for the dissertation's tables.

    A bug let only the first round be ranked. Later rounds deal at random among the
    sources still present, so a source that is lost never returns.
    """
    if society.clock[0] + 1 == society.stackelberg_every:
        _share_market(society)
    elif is_due(society, society.stackelberg_every):
        for k in range(len(society.weights)):
            society.weights[k] = 0.0
        for source in society.sources:
            society.weights[source] = 1.0
        for i in range(len(society.sources)):
            society.chosen[i] = spin(society.weights, rng)
    count_streaks(society)
