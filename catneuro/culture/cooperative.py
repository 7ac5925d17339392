"""The games of Waris's chapter 6: Stag-Hunt, the Iterated Prisoner's Dilemma and
Stackelberg.

Each has its play, payoff and outcome fused into one pass, since an action here is only
a fitness or a comparison.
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
    low = high = society.fitness[i]
    for n in range(society.neighbours.shape[1]):
        other = society.fitness[society.neighbours[i, n]]
        low = other if other < low else low
        high = other if other > high else high
    return low, high


@inline
def _climb_ladder(society: Society, i: int) -> bool:
    low, high = _local_range(society, i)
    if high > low:
        height = (society.fitness[i] - low) / (high - low)
        society.chosen[i] = society.ladder[
            np.uint32(height * (len(society.ladder) - 1))
        ]
    return society.fitness[i] == high


@inline
def _draw_by_rank(society: Society, i: int, rng: np.random.Generator) -> bool:
    better = equal = 0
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
        society.votes[k] = society.rank_weights[row, k] * (
            k != society.sources[i] or society.repeatable[k]
        )
        total += society.votes[k]
    if total > 0:
        society.chosen[i] = spin(society.votes, rng)
    return rank == 0


@inline
def _cooperate(society: Society, i: int, rng: np.random.Generator) -> bool:
    """Take the source that befits one's social rank.

    True for the best of a neighbourhood.
    """
    return (
        _climb_ladder(society, i)
        if len(society.ladder)
        else _draw_by_rank(society, i, rng)
    )


@inline
def _dominant_source(society: Society, i: int) -> int:
    """The source with the largest sum of fitness here (Figure 6-5).

    Fitness is raised to 0 if need be.
    """
    floor = min(_local_range(society, i)[0], 0.0)
    for k in range(len(society.votes)):
        society.votes[k] = 0.0
    dominant = society.sources[i]
    society.votes[dominant] = most = society.fitness[i] - floor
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
    """Everyone cooperates for some generations; then each asks whether that has paid."""
    if not is_due(society, society.cooperative_generations + 1):
        for i in range(len(society.sources)):
            _cooperate(society, i, rng)
            society.streak[i] += 1
        return
    steps = society.evaluative_ladder
    for i in range(len(society.sources)):
        improved = society.fitness[i] > society.checkpoint[i]
        society.checkpoint[i] = society.fitness[i]
        society.streak[i] *= improved
        for place in range(len(steps)):
            if steps[place] == society.sources[i]:
                society.chosen[i] = steps[
                    (place + (-1 if improved else 1)) % len(steps)
                ]
        if not improved and not len(steps):
            society.chosen[i] = _dominant_source(society, i)


@kernel
def prisoners_dilemma(society: Society, rng: np.random.Generator) -> None:
    """Those who improved play Defect.

    Where enough do, a player keeps its source; elsewhere it cooperates.
    """
    degree = society.neighbours.shape[1]
    for i in range(len(society.sources)):
        defections = int(society.fitness[i] > society.previous[i])
        for n in range(degree):
            other = society.neighbours[i, n]
            mark = (
                society.previous[other] if society.own_progress else society.previous[i]
            )
            defections += society.fitness[other] > mark
        if defections * _DEFECTION_REWARD > degree + 1:
            society.streak[i] += 1
        else:
            society.streak[i] = _TOP_RUNG_STREAK * _cooperate(society, i, rng)


@inline
def _share_market(society: Society) -> None:
    """Listing 6-4: the strongest source takes the fittest share of the population, and
    so on down.
    """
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
    for i in range(size):
        society.chosen[i] = turn[
            min(place_of(fitness, i) // max(size // n_sources, 1), n_sources - 1)
        ]


@kernel
def stackelberg(society: Society, rng: np.random.Generator) -> None:
    """The sources are the players, and move in order of strength."""
    if is_due(society, society.stackelberg_every):
        _share_market(society)
        count_streaks(society)


@kernel
def stackelberg_published(society: Society, rng: np.random.Generator) -> None:
    """Stackelberg as it ran for the dissertation's tables, where a bug let only the
    first round be ranked.

    Later rounds deal at random among the sources still present, so one that is lost
    never returns.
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
