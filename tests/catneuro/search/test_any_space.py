"""The search on a space that is not of graphs: points in the unit cube."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

from catneuro.culture.distributor import DISTRIBUTIONS
from catneuro.search.errors import SearchError
from catneuro.search.evolution import Evolution
from catneuro.search.ranking import Score
from catneuro.search.settings import CultureSettings
from catneuro.search.space import Space

Point = tuple[float, float, float]


class Cube(Space[Point, Point]):
    genome_type = assembly_type = Point

    def sample(self, count, rng, anywhere=False):
        return [tuple(point) for point in rng.random((count, 3)).tolist()]

    def operations(self, genome):
        return ("step", "blend")

    def vary(self, operation, parent, mate, norms, rng):
        start = parent if operation == "step" else np.mean([parent, mate], 0)
        return tuple(rng.normal(start, 0.07).clip(0, 1).tolist())

    def distance(self, first, second):
        return math.dist(first, second)

    def features(self, assembly):
        return list(assembly)


def search(seed=0, steady=False, **settings):
    chosen = CultureSettings(**{"population": 8, "brood": 4} | settings)
    return Evolution(chosen, Cube(), seed, steady)


def bowl(point):
    return Score((math.dist(point, (0.2, 0.7, 0.4)),))


def run(evolution, count, objective=bowl, at_once=1):
    """The oldest outstanding candidate is told whenever `at_once` are out."""
    asked = []
    for _ in range(count):
        asked.append(evolution.ask())
        outstanding = evolution.outstanding
        if len(outstanding) >= at_once:
            evolution.tell(outstanding[0].number, objective(outstanding[0].assembly))
    return asked


@pytest.mark.parametrize("at_once", [1, 3, 20])
@pytest.mark.parametrize("steady", [False, True])
def test_it_beats_random_search_with_any_number_out_at_once(steady, at_once):
    def mean_best(**settings):
        searches = [search(seed, steady, **settings) for seed in range(3)]
        for evolution in searches:
            run(evolution, 60 + 2 * at_once, at_once=at_once)
        return np.mean([evolution.best[0].loss for evolution in searches])

    assert mean_best() < 0.5 * mean_best(method="random")


@pytest.mark.parametrize("transform", [lambda x: x - 100, lambda x: 1e40 * x**3])
@pytest.mark.parametrize(
    "settings",
    [{"distribution": each, "brood": 1} for each in DISTRIBUTIONS]
    + [{}, {"ranking": "pareto"}, {"accepted_share": 1}, {"method": "neat"}],
    ids=str,
)
def test_only_the_order_of_scores_matters(settings, transform):
    def two_aims(point):
        return Score((*bowl(point).aims, point[0]))

    def transformed(point):
        return Score(tuple(map(transform, two_aims(point).aims)))

    expected = run(search(**settings), 104, two_aims)
    assert run(search(**settings), 104, transformed) == expected


def test_the_order_in_which_results_are_told_does_not_matter():
    def state_after(order):
        evolution = search()
        for _ in range(4):
            candidates = [evolution.ask() for _ in range(19)]
            for each in order(candidates):
                evolution.tell(each.number, bowl(each.assembly))
        evolution.breed()
        return json.loads(evolution.to_json())

    assert state_after(reversed) == state_after(list)


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("stop", [0, 3, 8, 53])
def test_it_is_saved_and_restored_with_candidates_outstanding(steady, stop):
    unbroken = search(steady=steady)
    run(unbroken, stop, at_once=5)
    restored = search(steady=steady).restore(unbroken.to_json())
    assert restored.outstanding == unbroken.outstanding
    assert run(restored, 50, at_once=5) == run(unbroken, 50, at_once=5)
    assert restored.best == unbroken.best


def test_a_limit_is_met_from_outside_and_then_pressed_against():
    def limited(point):
        return Score((point[0],), violation=max(0, 2.4 - sum(point)))

    evolution = search(steady=True)
    first = run(evolution, 160, limited)[:8]
    assert sum(limited(each.assembly).violation > 0 for each in first) >= 6
    assert evolution.best[0].score.violation == 0
    assert 0.4 <= evolution.best[0].loss < 0.45


def test_the_front_of_three_aims_is_all_that_nothing_dominates():
    def three_aims(point):
        return Score(tuple(math.dist(point, corner) for corner in np.eye(3)))

    evolution = search(ranking="pareto")
    asked = run(evolution, 61, three_aims)
    aims = np.array([three_aims(each.assembly).aims for each in asked])
    expected = {n for n, own in enumerate(aims) if not (aims < own).all(1).any()}
    assert {trial.number for trial in evolution.front} == expected


def test_a_search_is_rebuilt_from_finished_evaluations():
    earlier = search(steady=True)
    history = run(earlier, 45)
    rebuilt = search(steady=True)
    for each in history:
        adopted = rebuilt.adopt(each.assembly, each.source)
        rebuilt.tell(adopted.number, bowl(each.assembly))
    assert rebuilt.best == earlier.best
    assert run(rebuilt, 20) == run(earlier, 20)


def test_a_stag_hunt_sees_progress_across_generations():
    """Everyone's rank within a generation is the same, whether all improve or not."""

    def sources_after_two_evaluations(trend):
        evolution = search(brood=1)
        for generation in range(12):
            for each in evolution.ask_generation():
                evolution.tell(each.number, Score((trend * generation,)))
        return [each.source for each in evolution.ask_generation()]

    assert sources_after_two_evaluations(-1) != sources_after_two_evaluations(1)


def test_each_candidate_takes_one_result_with_the_same_aims():
    evolution = search()
    evolution.ask_generation()
    evolution.tell(0, Score((1.0,)))
    evolution.tell(1, Score((math.nan,)))
    evolution.skip(2)
    for number in range(3):
        with pytest.raises(SearchError, match="already has a result"):
            evolution.tell(number, Score((0.0,)))
    with pytest.raises(SearchError, match="had 1 aims"):
        evolution.tell(3, Score((0.0, 0.0)))
    assert [trial.number for trial in evolution.best] == [0]


def test_it_imports_no_networks():
    check = (
        "import sys, catneuro.search.evolution;"
        "print({'torch', 'mlflow', 'catneuro.genome'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", check], text=True)
    assert printed.strip() == "set()"
