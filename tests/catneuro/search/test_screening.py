from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.genome.lowering import Lowering
from catneuro.genome.settings import SpaceSettings
from catneuro.genome.traits import traits
from catneuro.network.values import Input
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.ranking import Score
from catneuro.search.screening import Observation, RankScreen, memorable

INPUTS = (
    Input("x", (6,)),
    Input("bins", (2,), levels=(9, 4), ordered=True),
    Input("sparse", (40,), entries=3),
)


def most_promising(broods, observations, ranking, outstanding=()):
    rows = np.array(broods, float)
    screen = RankScreen(observations, {}, 0, ranking, np.concatenate(rows))
    for row in outstanding:
        screen.reserve(np.array(row))
    chosen = []
    for brood in rows:
        chosen.append(screen.merit(brood).argmax())
        screen.reserve(brood[chosen[-1]])
    return chosen


def test_the_best_forecast_is_chosen_unless_it_was_trained_or_chosen_before():
    observations = [Observation([float(x)], Score((1.0 + x, 10))) for x in range(9)] + [
        Observation([9.0], None)
    ]
    broods = [[[7.5], [0.0], [1.5]], [[1.5], [8.5], [4.5]]]
    assert most_promising(broods, observations, "loss-first") == [2, 2]
    assert most_promising(broods[1:], observations, "loss-first", [[1.5]]) == [2]


def test_under_pareto_ranking_a_small_network_is_promising_too():
    small, large = (
        [
            Observation([size, x], Score((3 - size + x / 9, 10**size + x)))
            for x in range(9)
        ]
        for size in (1, 2)
    )
    brood = [[[1, 0.5], [2, 6.5]]]
    assert [
        most_promising(brood, small + large, each) for each in ("pareto", "loss-first")
    ] == [[0], [1]]


def test_memory_is_bounded_and_keeps_the_best_and_the_newest():
    scores = [Score((at, 1)) for at in range(5000)]
    assert memorable(scores, "loss-first") == [*range(50), *range(4800, 5000)]
    assert memorable(scores[:30], "loss-first") == list(range(30))


@given(st.integers(0, 1000), st.sampled_from([None, {}]), st.sampled_from([None, 900]))
def test_any_assembly_has_the_same_number_of_finite_traits(seed, recipes, max_weights):
    space = {"recipes": recipes, "densities": (0.2, 1), "norm_probability": 0.5}
    lowering = Lowering(INPUTS, 3, 60, max_weights)
    rng = np.random.default_rng(seed)
    evolution = graph_evolution(
        SearchSettings(population=4, method="neat", space=space), lowering, seed
    )
    rows = []
    for generation in range(6):
        asked = evolution.ask_generation()
        rows += [traits(each.assembly, lowering, SpaceSettings()) for each in asked]
        for each in asked:
            evolution.tell(each.number, Score((9 - generation + rng.random(), 1)))
    assert np.isfinite(np.array(rows)).all()


@pytest.mark.parametrize("change", [{"learning_rate": 0.5}, {"density": 0.3}])
def test_traits_tell_apart_assemblies_that_differ_only_in_their_training(change):
    lowering = Lowering(INPUTS, 3, 60)
    assembly = (
        graph_evolution(SearchSettings(population=4), lowering, 0)
        .ask_generation()[0]
        .assembly
    )
    other = replace(assembly, blueprint=replace(assembly.blueprint, **change))
    assert traits(assembly, lowering, SpaceSettings()) != traits(
        other, lowering, SpaceSettings()
    )
