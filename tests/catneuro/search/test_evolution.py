import math
from typing import get_args

import numpy as np
import pytest

from catneuro.culture.distributor import DISTRIBUTIONS
from catneuro.genome.lowering import Lowering
from catneuro.network.values import Input
from catneuro.ops.dense import Linear
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.errors import SearchError
from catneuro.search.ranking import Score
from catneuro.search.settings import Method
from catneuro.search.state import Trial

LOWER = Lowering((Input("a", (30,)), Input("b", (5,))), 3, 1024)


def trial_of(candidate):
    """A made-up task whose best networks have seven layers and 5,000 weights."""
    network = LOWER(candidate.assembly)
    layers = sum(isinstance(op, Linear) for op in network.ops)
    loss = 0.1 + abs(layers - 7) + abs(math.log(network.weight_count / 5000))
    return Trial(
        candidate.number, candidate.assembly, Score((loss, network.weight_count))
    )


def evolution(seed=0, **settings):
    return graph_evolution(
        SearchSettings(**{"population": 12, "start": "minimal", "brood": 1} | settings),
        LOWER,
        seed,
    )


def run(search, generations):
    asked = []
    for _ in range(generations):
        asked.append(search.ask_generation())
        for candidate in asked[-1]:
            search.tell(candidate.number, trial_of(candidate).score)
    return asked


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_every_distribution_improves_on_the_start_within_the_limits(distribution):
    search = evolution(distribution=distribution, blueprint={"max_nodes": 8})
    asked = run(search, 14)
    assert (
        search.best[0].loss
        < 0.5
        < min(trial_of(candidate).loss for candidate in asked[0])
    )
    for assembly in (
        candidate.assembly for generation in asked for candidate in generation
    ):
        assert assembly.blueprint.node_count <= 8
        assert all(
            module.node_count <= (4 if species else 3)
            for species, module in assembly.modules.items()
        )


@pytest.mark.parametrize(
    "settings",
    [{"distribution": each} for each in ("stag-hunt", "weighted-majority", "auction")]
    + [
        {"brood": 3},
        {"brood": 2, "ranking": "pareto"},
        {"method": "neat"},
        {"method": "random"},
    ],
    ids=str,
)
def test_a_restored_search_goes_on_as_the_unbroken_one(settings):
    unbroken = evolution(**settings)
    broken = evolution(**settings)
    expected = run(unbroken, 9)
    run(broken, 4)
    restored = evolution(**settings).restore(broken.to_json())
    assert run(restored, 5) == expected[4:]
    assert restored.best == unbroken.best


def test_the_best_twenty_are_kept_and_their_weights_asked_for():
    search = evolution(population=36)
    trials = [
        trial_of(candidate) for generation in run(search, 4) for candidate in generation
    ]
    assert len(search.best) == 20
    assert [trial.loss for trial in search.best[:13]] == sorted(
        trial.loss for trial in trials
    )[:13]
    assert {trial.number for trial in search.best} | {
        each.donor for each in search.ask_generation()
    } <= search.donors()


def test_modules_are_dealt_without_replacement():
    dealt = [
        candidate.assembly.modules
        for candidate in evolution(population=36).ask_generation()
    ]
    for species in range(3):
        used = [id(modules[species]) for modules in dealt if species in modules]
        assert len(used) == len(set(used)) > 0


def test_failures_are_never_the_best_and_use_up_patience():
    search = evolution(patience=3)
    run(search, 1)
    best = search.best
    while not search.finished:
        search.tell(search.ask().number, None)
    assert (search.generation, search.best) == (4, best)


def test_it_stops_after_its_generations():
    search = evolution(generations=2)
    assert [run(search, 1) and search.finished for _ in range(2)] == [False, True]


def test_misuse_is_named():
    with pytest.raises(SearchError, match="not been asked"):
        evolution().tell(0, None)
    with pytest.raises(SearchError, match=r"max_nodes is 3.*need 4"):
        evolution(blueprint={"max_nodes": 3})


def losses_after(generations, **settings):
    asked = [run(evolution(seed, **settings), generations)[-1] for seed in range(3)]
    return np.median(
        [trial_of(candidate).loss for generation in asked for candidate in generation]
    )


def test_screening_beats_neat_which_beats_random_search():
    screened, unscreened, neat, random = (
        losses_after(6, **each)
        for each in ({"brood": 6}, {}, {"method": "neat"}, {"method": "random"})
    )
    assert screened < 0.7 * min(unscreened, neat) and neat < random


def test_all_methods_share_their_first_generation():
    first = [
        [
            each.assembly
            for each in evolution(start="varied", method=name).ask_generation()
        ]
        for name in get_args(Method)
    ]
    assert first[0] == first[1] == first[2]


def test_random_search_ignores_losses_and_reaches_beyond_the_first_generation():
    told = evolution(method="random")
    misled = evolution(method="random")
    assemblies = []
    for generation in run(told, 12):
        assert misled.ask_generation() == generation
        for candidate in generation:
            misled.tell(candidate.number, None)
        assemblies += [each.assembly for each in generation]
    assert any(len(each.blueprint.cells) > 1 for each in assemblies)
    assert any(
        len(module.cells) > 1 for each in assemblies for module in each.modules.values()
    )


def test_neat_breeds_from_the_best_so_far_and_changes_their_cells():
    search = evolution(method="neat", blueprint={"operations": ["mutate_parameter"]})
    trials = [trial_of(each) for generation in run(search, 3) for each in generation]
    elite = sorted({each.loss for each in trials})[:3]
    pairs = [(trials[each.donor], each.assembly) for each in search.ask_generation()]
    assert all(parent.loss in elite for parent, _ in pairs)
    assert (
        sum(
            parent.assembly.blueprint.cells != child.blueprint.cells
            for parent, child in pairs
        )
        > 6
    )


def test_a_brood_changes_no_parameter_where_that_is_ruled_out():
    fixed = {"operations": ["add_connection"]}
    first, *later = run(evolution(brood=4, blueprint=fixed, modules=[fixed]), 3)

    def genes(candidates):
        return {
            (
                each.assembly.blueprint.learning_rate,
                *each.assembly.blueprint.cells.values(),
            )
            for each in candidates
        }

    def cells(candidates):
        return {
            cell
            for each in candidates
            for cell in each.assembly.modules[0].cells.values()
        }

    assert genes(later[-1]) <= genes(first) and cells(later[-1]) <= cells(first)
