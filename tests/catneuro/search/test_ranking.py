from hypothesis import given
from hypothesis import strategies as st

from catneuro.search.ranking import fronts, ranked


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1, max_size=25)
)
def test_a_point_is_one_front_behind_the_last_that_beats_it(points):
    numbers = fronts(*zip(*points, strict=True))
    for point, number in zip(points, numbers, strict=True):
        pairs = zip(points, numbers, strict=True)
        beaten_by = [
            n
            for other, n in pairs
            if other != point and other[0] <= point[0] and other[1] <= point[1]
        ]
        assert number == max(beaten_by, default=-1) + 1


def test_the_two_rankings_trade_loss_and_size_differently():
    losses = [1, 2, 3, 4, 5, 6]
    sizes = [100, 200, 300, 400, 500, 10]
    assert ranked(losses, sizes, "loss-first") == [0, 1, 2, 3, 5, 4]
    assert ranked(losses, sizes, "pareto") == [0, 5, 1, 2, 3, 4]
