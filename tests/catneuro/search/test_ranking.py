import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.search.ranking import Score, fitness, fronts, ranked, undominated

RANKINGS = st.sampled_from(["loss-first", "pareto"])


def points(aims):
    return st.lists(st.tuples(*[st.integers(-3, 3)] * aims), min_size=1, max_size=25)


POINTS = st.integers(1, 4).flatmap(points)


@given(POINTS)
def test_a_point_is_one_front_behind_the_last_that_dominates_it(points):
    numbers = fronts(*zip(*points, strict=True))
    for point, number in zip(points, numbers, strict=True):
        dominated_by = [
            front
            for other, front in zip(points, numbers, strict=True)
            if other != point and np.less_equal(other, point).all()
        ]
        assert number == max(dominated_by, default=-1) + 1
    front = undominated([Score(point) for point in points])
    assert sorted(front) == np.flatnonzero(numbers == 0).tolist()


def test_the_two_rankings_trade_loss_and_size_differently():
    sizes = [100, 200, 300, 400, 500, 10]
    scores = [Score((loss, size)) for loss, size in enumerate(sizes)]
    assert ranked(scores, "loss-first") == [0, 1, 2, 3, 5, 4]
    assert ranked(scores, "pareto") == [0, 5, 1, 2, 3, 4]


@given(POINTS, RANKINGS, st.randoms())
def test_infeasible_scores_come_last_by_their_violation(points, ranking, random):
    scores = [Score(point, random.choice([0, 0, 0.5, 2])) for point in points]
    order = ranked(scores, ranking)
    assert sorted(order) == list(range(len(scores)))
    violations = [scores[index].violation for index in order]
    assert violations == sorted(violations)
    by_fitness = np.argsort(np.negative(fitness(scores, ranking)))
    assert [scores[index].violation for index in by_fitness] == violations
    assert {scores[index].violation for index in undominated(scores)} == {violations[0]}


def test_fitness_tells_negative_and_huge_scores_apart_and_puts_failures_last():
    losses = [-5.0, 1e30, -0.5, -5.0, 0.0]
    scores = [Score((loss,)) for loss in losses]
    assert fitness([*scores, None], "loss-first") == [1, 0.25, 0.75, 1, 0.5, 0]


@pytest.mark.parametrize("seed", range(20))
def test_a_front_is_the_same_when_it_is_extended_bit_by_bit(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(4, size=(30, 2 + seed % 3)).tolist()
    scores = [Score(tuple(aims), violation) for violation, *aims in rows]
    least = [each for each in scores if each.violation == min(row[0] for row in rows)]
    numbers = fronts(*np.array([each.aims for each in least]).T)
    expected = [each for each, number in zip(least, numbers, strict=True) if not number]
    front = []
    for start in range(0, 30, 3):
        both = front + scores[start : start + 3]
        front = [both[index] for index in undominated(both, known=len(front))]
    assert front == sorted(expected, key=lambda each: each.key)
