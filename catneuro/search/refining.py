"""Climbs the forecast's merit from a brood, in a space whose genomes are cheap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from catneuro.search.screening import Screen
from catneuro.search.space import Genome, NumericSpace
from catneuro.search.state import Offspring, Trial

_REACHES = (0.15, 0.1, 0.04, 0.016)  # of each round's variants
_VARIANTS = 48  # in a round
_SURVIVORS = 4
_FROM_FRONT = 4


def refined(
    brood: Sequence[Offspring[Genome]],
    front: Sequence[Trial[Any]],
    space: NumericSpace[Genome],
    screen: Screen,
    rng: np.random.Generator,
) -> Offspring[Genome]:
    """The best of a brood and of some rounds of variants of its best.

    A few points of the front start too, so that all of it is pushed forward.
    """
    genomes = [each.individual.genome for each in brood]
    genomes += [front[at].assembly for at in rng.permutation(len(front))[:_FROM_FRONT]]
    for reach in _REACHES:
        parents = [genomes[at % len(genomes)] for at in range(_VARIANTS)]
        genomes += list(space.nearby(parents, reach, rng))
        merit = screen.merit(space.rows(genomes), space.curiosity)
        genomes = [genomes[at] for at in np.argsort(-merit, kind="stable")[:_SURVIVORS]]
    individual = replace(brood[0].individual, genome=genomes[0])
    return replace(brood[0], individual=individual, features=space.features(genomes[0]))
