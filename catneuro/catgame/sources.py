"""The five numeric knowledge sources as published (Waris, Table 2-1).

They work in the box [-1, 1] of any dimension. Everyone moves in every generation:
there is no selection and no elitism.
"""

from typing import NamedTuple

import numpy as np

from catneuro.catgame.beliefs import Beliefs
from catneuro.culture.society import (
    Floats,
    Integers,
    Society,
    below,
    inline,
    kernel,
    spin,
)

SITUATIONAL, HISTORY, DOMAIN, NORMATIVE, TOPOGRAPHIC = range(5)
LETTERS = ("S", "H", "D", "N", "T")
EXPLORATION = (1.0, 2.0, 3.0, 4.0, 5.0)
"""Listing 7-1: where each source stands between exploiting (1) and exploring (5)."""
LADDER = (TOPOGRAPHIC, DOMAIN, TOPOGRAPHIC, NORMATIVE, SITUATIONAL, HISTORY, DOMAIN)

_SITUATIONAL_SIGMA = 0.025
_HISTORY_SIGMA = 0.25
_NORMATIVE_SIGMA = 0.5
_TOPOGRAPHIC_SIGMA = 1.0
_GRADIENT_RATE = 0.003
_DIFFERENTIAL_WEIGHT = 0.5
_CROSSOVER = 0.9

ANNEALED = np.maximum(0.8 ** np.arange(53), 1e-5)
"""The level of Domain's step at each length of streak in the games.

The last holds for longer streaks.
"""
CONSTANT = np.array([0.3])
"""The level under weighted majority."""


class Swarm(NamedTuple):
    """Where the individuals are, and what Domain needs to move them."""

    positions: Floats
    moved: Floats
    """Scratch for the next positions."""
    probes: Floats
    """For each holder of Domain in turn, a point one small step along each axis."""
    probe_fitness: Floats
    queues: Integers
    """Row k lists the holders of source k, and `queued[k]` counts them."""
    queued: Integers
    levels: Floats
    probe_step: float
    """0 chooses the differential form of Domain, which needs no probes."""


def new_swarm(
    positions: Floats, n_sources: int, levels: Floats, probe_step: float
) -> Swarm:
    size, dimensions = positions.shape
    probes = np.zeros((size * dimensions if probe_step else 0, dimensions))
    queues = np.zeros((n_sources, size), np.int64)
    queued = np.zeros(n_sources, np.int64)
    return Swarm(
        positions,
        positions.copy(),
        probes,
        np.zeros(len(probes)),
        queues,
        queued,
        levels,
        probe_step,
    )


@inline
def _probe_offset(swarm: Swarm, x: float) -> float:
    return swarm.probe_step if x + swarm.probe_step <= 1 else -swarm.probe_step


@kernel
def place_probes(swarm: Swarm, society: Society) -> int:
    """Group individuals by source and fill `swarm.probes`.

    Return how many need a fitness before `influence`.
    """
    for source in range(len(swarm.queued)):
        swarm.queued[source] = 0
    for i in range(len(society.sources)):
        source = society.sources[i]
        swarm.queues[source, np.uint32(swarm.queued[source])] = i
        swarm.queued[source] += 1
    if swarm.probe_step == 0:
        return 0
    count = 0
    dimensions = swarm.positions.shape[1]
    for place in range(swarm.queued[DOMAIN]):
        holder = np.uint32(swarm.queues[DOMAIN, place])
        for axis in range(dimensions):
            for other in range(dimensions):
                x = swarm.positions[holder, other]
                offset = _probe_offset(swarm, x) if other == axis else 0.0
                swarm.probes[count, other] = x + offset
            count += 1
    return count


@inline
def _scatter(
    swarm: Swarm, i: int, centre: int, sigma: float, rng: np.random.Generator
) -> None:
    """Move i to a normally distributed point about individual `centre`."""
    for axis in range(swarm.positions.shape[1]):
        noise = sigma * rng.standard_normal()
        swarm.moved[i, axis] = swarm.positions[centre, axis] + noise


@inline
def _history(
    swarm: Swarm, beliefs: Beliefs, i: int, fitness: float, rng: np.random.Generator
) -> None:
    """Go part of the way to a past best if it was fitter.

    Otherwise, or once there, take a random step.
    """
    past = below(min(beliefs.history_count[0], len(beliefs.history)), rng)
    for axis in range(swarm.positions.shape[1]):
        x = swarm.positions[i, axis]
        goal = beliefs.history[past, axis]
        if beliefs.history_fitness[past] > fitness and x != goal:
            swarm.moved[i, axis] = x + rng.random() * (goal - x)
        else:
            swarm.moved[i, axis] = x + _HISTORY_SIGMA * rng.standard_normal()


@inline
def _normative(
    swarm: Swarm, beliefs: Beliefs, i: int, rng: np.random.Generator
) -> None:
    """Jump into the promising interval, or take a random step if already inside."""
    for axis in range(swarm.positions.shape[1]):
        x = swarm.positions[i, axis]
        low = beliefs.norms[0, axis]
        high = beliefs.norms[1, axis]
        if low < x < high:
            swarm.moved[i, axis] = x + _NORMATIVE_SIGMA * rng.standard_normal()
        else:
            swarm.moved[i, axis] = low + rng.random() * (high - low)


@inline
def _gradient(
    swarm: Swarm, society: Society, i: int, place: int, rng: np.random.Generator
) -> None:
    """Go uphill by forward differences, in steps that shrink as i's streak grows."""
    dimensions = swarm.positions.shape[1]
    level = swarm.levels[min(society.streak[i], len(swarm.levels) - 1)]
    rate = _GRADIENT_RATE * level * abs(rng.standard_normal())
    for axis in range(dimensions):
        x = swarm.positions[i, axis]
        rise = swarm.probe_fitness[place * dimensions + axis] - society.fitness[i]
        slope = rise / _probe_offset(swarm, x)
        swarm.moved[i, axis] = x + (slope * rate if np.isfinite(slope) else 0.0)


@inline
def _differential(
    swarm: Swarm, beliefs: Beliefs, i: int, rng: np.random.Generator
) -> None:
    """Differential evolution, with all three parents drawn from the accepted."""
    accepted = beliefs.accepted
    positions = swarm.positions
    base = accepted[below(len(accepted), rng)]
    towards = accepted[below(len(accepted), rng)]
    away = accepted[below(len(accepted), rng)]
    forced = below(positions.shape[1], rng)
    for axis in range(positions.shape[1]):
        difference = positions[towards, axis] - positions[away, axis]
        mutant = positions[base, axis] + _DIFFERENTIAL_WEIGHT * difference
        crosses = axis == forced or rng.random() < _CROSSOVER
        swarm.moved[i, axis] = mutant if crosses else positions[i, axis]


@kernel
def influence(
    swarm: Swarm, beliefs: Beliefs, society: Society, rng: np.random.Generator
) -> None:
    """Let each source move those who hold it, one source at a time.

    Holders of a user's source stay where they are.
    """
    queues = swarm.queues
    queued = swarm.queued
    for source in range(len(queued)):
        for place in range(queued[source]):
            # Tells the compiler that it is no negative index.
            i = queues[source, place] & 0xFFFFFFFF
            if source == SITUATIONAL:
                _scatter(swarm, i, i, _SITUATIONAL_SIGMA, rng)
            elif source == HISTORY:
                _history(swarm, beliefs, i, society.fitness[i], rng)
            elif source == NORMATIVE:
                _normative(swarm, beliefs, i, rng)
            elif source == TOPOGRAPHIC:
                centre = beliefs.cluster_best[spin(beliefs.cluster_size, rng)]
                _scatter(swarm, i, centre, _TOPOGRAPHIC_SIGMA, rng)
            elif source == DOMAIN and swarm.probe_step:
                _gradient(swarm, society, i, place, rng)
            elif source == DOMAIN:
                _differential(swarm, beliefs, i, rng)
            else:
                for axis in range(swarm.positions.shape[1]):
                    swarm.moved[i, axis] = swarm.positions[i, axis]
    for i in range(len(swarm.positions)):
        for axis in range(swarm.positions.shape[1]):
            x = swarm.moved[i, axis]
            x = x if x < 1.0 else 1.0
            swarm.positions[i, axis] = x if x > -1.0 else -1.0
