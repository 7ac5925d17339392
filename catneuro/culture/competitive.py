"""The distributions that predate the games: roulette, majority votes and the auction.

They follow chapter 3 of Waris's dissertation. Conditional expressions in the inner
loops compile to code without branches.
"""

import numpy as np

from catneuro.culture.society import (
    Integers,
    Society,
    below,
    count_streaks,
    inline,
    is_due,
    kernel,
    spin,
)

_REINJECTED_SHARE = 0.2
_LEAST_TOKEN = 1e-6


@inline
def _fitness_scale(society: Society) -> tuple[float, float]:
    """The offset and factor that bring fitness into [0, 1]. If all tie, all get 1."""
    low = society.fitness[0]
    high = low
    for fitness in society.fitness:
        low = min(low, fitness)
        high = max(high, fitness)
    if high - low > 1e-300:
        return low, 1 / (high - low)
    return low - 1 - abs(low), 1 / (1 + abs(low))


@inline
def _weigh_sources(society: Society) -> None:
    """A source weighs as much as the normalised fitness of those who hold it."""
    low, scale = _fitness_scale(society)
    for k in range(len(society.weights)):
        society.weights[k] = 0.0
    for i in range(len(society.sources)):
        society.weights[society.sources[i]] += (society.fitness[i] - low) * scale


@inline
def _shuffle(order: Integers, rng: np.random.Generator) -> None:
    """Fill `order` with a random permutation that owes nothing to its last contents."""
    for i in range(len(order)):
        other = below(i + 1, rng)
        order[i] = order[other]
        order[other] = i


@kernel
def _reinject(society: Society, rng: np.random.Generator) -> None:
    """Give each lost source a fifth of the population, drawn with replacement."""
    holders = society.votes
    for k in range(len(holders)):
        holders[k] = 0.0
    for source in society.chosen:
        holders[source] = 1.0
    count = max(int(_REINJECTED_SHARE * len(society.chosen)), 1)
    for k in range(len(holders)):
        if holders[k] == 0:
            for _ in range(count):
                society.chosen[below(len(society.chosen), rng)] = k


@inline
def _vote(society: Society, weighted: bool, rng: np.random.Generator) -> None:
    """Eq 3-1: the neighbours and one spin of the wheel vote.

    Ties go to the spin, or else to the next source on.
    """
    if is_due(society, society.majority_every):
        _weigh_sources(society)
        votes = society.votes
        n_sources = len(society.votes)
        for i in range(len(society.sources)):
            direct = spin(society.weights, rng)
            for k in range(n_sources):
                votes[k] = k == direct
            for n in range(society.neighbours.shape[1]):
                votes[society.sources[society.neighbours[i, n]]] += 1.0
            winner = direct
            most = -1.0
            for step in range(direct, direct + n_sources):
                k = step - n_sources if step >= n_sources else step
                total = votes[k] * (society.weights[k] if weighted else 1.0)
                winner = k if total > most else winner
                most = total if total > most else most
            society.chosen[i] = winner
        _reinject(society, rng)
    count_streaks(society)


@kernel
def weighted_majority(society: Society, rng: np.random.Generator) -> None:
    """Neighbours vote, and each vote counts by the fitness of its source."""
    _vote(society, True, rng)


@kernel
def majority(society: Society, rng: np.random.Generator) -> None:
    """Neighbours vote, and all votes count alike."""
    _vote(society, False, rng)


@kernel
def roulette(society: Society, rng: np.random.Generator) -> None:
    """Each individual draws a source, with a chance in proportion to its weight."""
    if is_due(society, society.majority_every):
        _weigh_sources(society)
        for i in range(len(society.sources)):
            society.chosen[i] = spin(society.weights, rng)
        _reinject(society, rng)
    count_streaks(society)


@kernel
def at_random(society: Society, rng: np.random.Generator) -> None:
    """Each individual draws a source, with equal chances."""
    if is_due(society, society.majority_every):
        for i in range(len(society.sources)):
            society.chosen[i] = below(len(society.weights), rng)
    count_streaks(society)


@inline
def _bid(society: Society, source: int, rng: np.random.Generator) -> tuple[int, int]:
    """Draw one of the source's unspent tokens, in proportion to their values.

    Returns the token's row and holder. The row is -1 if the source has none left.
    """
    total = 0.0
    token = (-1, 0)
    for row in range(len(society.purse)):
        for holder in range(len(society.sources)):
            value = society.purse[row, holder]
            if society.token_owners[row, holder] == source and value > 0:
                total += value
                if rng.random() * total < value:
                    token = row, holder
    return token


@kernel
def auction(society: Society, rng: np.random.Generator) -> None:
    """The sources bid for individuals (section 3.3).

    A source holds a token for each individual that it recently influenced, worth that
    individual's fitness. Individuals are auctioned in random order. Each source in the
    neighbourhood bids one token, and the highest token wins and is spent.
    """
    size = len(society.sources)
    present = society.votes
    low, scale = _fitness_scale(society)
    latest = society.clock[0] % len(society.tokens)
    for i in range(size):
        society.tokens[latest, i] = (society.fitness[i] - low) * scale + _LEAST_TOKEN
        society.token_owners[latest, i] = society.sources[i]
    if is_due(society, society.majority_every):
        for row in range(len(society.tokens)):
            for i in range(size):
                society.purse[row, i] = society.tokens[row, i]
        _shuffle(society.order, rng)
        for i in society.order:
            for k in range(len(present)):
                present[k] = k == society.sources[i]
            for n in range(society.neighbours.shape[1]):
                present[society.sources[society.neighbours[i, n]]] = 1.0
            highest = 0.0
            spent = (-1, 0)
            for k in range(len(present)):
                token = _bid(society, k, rng) if present[k] else (-1, 0)
                if token[0] >= 0 and society.purse[token] > highest:
                    highest = society.purse[token]
                    spent = token
                    society.chosen[i] = k
            if highest > 0:
                society.purse[spent] = 0.0
        _reinject(society, rng)
    count_streaks(society)
