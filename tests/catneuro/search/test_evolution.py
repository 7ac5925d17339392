import math

import pytest

from catneuro.culture.distributor import DISTRIBUTIONS
from catneuro.genome.lowering import Lowering
from catneuro.genome.program import Input, Linear
from catneuro.search.evolution import Evolution, SearchError, Trial
from catneuro.search.settings import SearchSettings

LOWER = Lowering((Input("a", 30), Input("b", 5)), 3, 1024)


def trial_of(candidate):
    """A made-up task whose best networks have seven layers and 5,000 weights."""
    program = LOWER(candidate.assembly)
    layers = sum(isinstance(op, Linear) for op in program.ops)
    loss = 0.1 + abs(layers - 7) + abs(math.log(program.weight_count / 5000))
    return Trial(candidate.number, candidate.assembly, loss, program.weight_count)


def evolution(seed=0, **settings):
    return Evolution(SearchSettings(**{"population": 12, "start": "minimal"} | settings), [30, 5], seed)


def run(search, generations):
    asked = []
    for _ in range(generations):
        asked.append(search.ask())
        search.tell([trial_of(candidate) for candidate in asked[-1]])
    return asked


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_every_distribution_improves_on_the_start_within_the_limits(distribution):
    search = evolution(distribution=distribution, blueprint={"max_nodes": 8})
    asked = run(search, 14)
    assert search.best[0].loss < 0.5 < min(trial_of(candidate).loss for candidate in asked[0])
    for assembly in (candidate.assembly for generation in asked for candidate in generation):
        assert assembly.blueprint.node_count <= 8
        assert all(module.node_count <= (4 if species else 3) for species, module in assembly.modules.items())


@pytest.mark.parametrize("distribution", ["stag-hunt", "weighted-majority", "auction"])
def test_a_restored_search_goes_on_as_the_unbroken_one(distribution):
    unbroken, broken = evolution(distribution=distribution), evolution(distribution=distribution)
    expected = run(unbroken, 9)
    run(broken, 4)
    restored = evolution(distribution=distribution).restore(broken.to_json())
    assert run(restored, 5) == expected[4:]
    assert restored.best == unbroken.best


def test_the_best_twenty_are_kept_and_their_weights_asked_for():
    search = evolution(population=36)
    trials = [trial_of(candidate) for generation in run(search, 4) for candidate in generation]
    assert len(search.best) == 20
    assert [trial.loss for trial in search.best[:13]] == sorted(trial.loss for trial in trials)[:13]
    assert {trial.number for trial in search.best} | {each.donor for each in search.ask()} <= search.donors()


def test_modules_are_dealt_without_replacement():
    dealt = [candidate.assembly.modules for candidate in evolution(population=36).ask()]
    for species in range(3):
        used = [id(modules[species]) for modules in dealt if species in modules]
        assert len(used) == len(set(used)) > 0


def test_failures_are_never_the_best_and_use_up_patience():
    search = evolution(patience=3)
    run(search, 1)
    best = search.best
    while not search.finished:
        search.tell([None] * len(search.ask()))
    assert (search.generation, search.best) == (4, best)


def test_it_stops_after_its_generations():
    search = evolution(generations=2)
    assert [run(search, 1) and search.finished for _ in range(2)] == [False, True]


def test_misuse_is_named():
    with pytest.raises(SearchError, match="last ask"):
        evolution().tell([])
    with pytest.raises(SearchError, match=r"max_nodes is 3.*need 4"):
        evolution(blueprint={"max_nodes": 3})
