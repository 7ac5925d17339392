from dataclasses import replace

import numpy as np
import pytest

from catneuro.genome.breeder import split
from catneuro.genome.distance import distance
from catneuro.genome.graph import minimal
from catneuro.genome.graph_space import GraphGenes
from catneuro.genome.settings import SpaceSettings
from catneuro.genome.species import Species
from catneuro.ops.dense import Dense
from catneuro.search.individual import Individual
from catneuro.search.ranking import Score
from catneuro.search.sources import built_in_sources, clusters

SOURCES = built_in_sources(GraphGenes(SpaceSettings(), Species(), 1))
SHARED, COUNTERS = minimal(1, Dense(10))
GROWN = split(SHARED, SHARED.edges[0], Dense(10), COUNTERS)


def people(*losses, graph=SHARED):
    return [
        Individual(
            replace(graph, cells=graph.cells | {2: Dense(10 + int(x))}),
            Score((x, 100)),
            True,
            fitness=1 / x,
        )
        for x in losses
    ]


def losses(individuals):
    return [each.loss for each in individuals]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "size"), [("normative", 50), ("topographic", 30), ("situational", 15)]
)
def test_an_archive_keeps_its_best_across_generations_and_is_bounded(name, size):
    memory = SOURCES[name].accept([], people(1, 1))
    memory = SOURCES[name].accept(memory, people(*range(2, 80)))
    assert (len(set(losses(memory))), len(memory), memory[0].loss) == (size, size, 1)


def test_history_holds_successive_bests_and_spares_a_better_member(rng):
    memory = []
    for generation in (people(9, 8), people(8.5), people(7, 3)):
        memory = SOURCES["history"].accept(memory, generation)
    assert losses(memory) == [8, 3]
    changed = losses(
        parents.changed
        for parents in SOURCES["history"].influence(people(1, *[20] * 30), memory, rng)
    )
    assert (changed[0], set(changed[1:])) == (1, {8, 3})


def test_situational_keeps_a_distant_exemplar_and_favours_the_fitter(rng):
    memory = SOURCES["situational"].accept(
        [], people(*range(1, 30)) + people(50, graph=GROWN)
    )
    assert 50 in losses(memory)
    drawn = losses(
        each.changed
        for each in SOURCES["situational"].influence(
            people(*[5] * 500), people(1, 9), rng
        )
    )
    assert drawn.count(1) / 500 == pytest.approx(0.9, abs=0.05)


def test_the_better_half_of_domain_keep_their_graphs(rng):
    parents = SOURCES["domain"].influence(people(7, 4, 9, 5), people(1), rng)
    assert losses(each.changed for each in parents) == [1, 4, 1, 5]


def test_topographic_clusters_by_structure_and_mates_with_the_leaders(rng):
    memory = sorted(
        people(1, 3, 5) + people(2, 4, graph=GROWN), key=lambda each: each.loss
    )
    assert [losses(group) for group in clusters(memory, 2, distance)] == [
        [1, 3, 5],
        [2, 4],
    ]
    parents = SOURCES["topographic"].influence(people(*[9] * 500), memory, rng)
    assert set(losses(each.mate for each in parents)) == {1, 2}
    assert losses(each.changed for each in parents).count(9) / 500 == pytest.approx(
        0.7, abs=0.06
    )
