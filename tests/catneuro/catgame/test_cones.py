import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.catgame import CATGameError, landscapes
from catneuro.catgame.cones import HEIGHT


@given(st.integers(0, 1000), st.sampled_from([1.0, 3.1, 3.9]), st.integers(0, 8))
def test_the_grid_gives_exactly_the_heights_of_a_scan_over_all_cones(seed, a, skipped):
    rng = np.random.default_rng(seed)
    landscape = next(itertools.islice(landscapes(a, rng), skipped, None))
    x, y, height, slope = landscape.cones.T
    points = np.vstack(
        [
            rng.uniform(-1.1, 1.1, (150, 2)).clip(-1, 1),
            landscape.cones[[height.argmax()], :2],
        ]
    )
    scanned = (height - slope * np.hypot(points[:, :1] - x, points[:, 1:] - y)).max(1)
    np.testing.assert_allclose(landscape.heights(points), scanned, rtol=0, atol=1e-12)
    assert scanned[-1] == landscape.peak


def test_heights_move_by_one_logistic_sequence_and_never_above_the_tallest():
    first, second = itertools.islice(landscapes(3.9, np.random.default_rng(0)), 2)
    terms = list(
        itertools.accumulate(range(2000), lambda x, _: 3.9 * x * (1 - x), initial=0.45)
    )[1001:]
    moves = second.cones - first.cones
    np.testing.assert_allclose(
        np.abs(moves[:, HEIGHT]), 0.33 * first.peak * np.array(terms)
    )
    assert not np.delete(moves, HEIGHT, axis=1).any()
    assert second.peak <= first.peak
    assert (moves[:, HEIGHT] > 0).sum() > 300


def test_points_off_the_square_are_refused():
    with pytest.raises(CATGameError, match="from -1 to 1"):
        next(landscapes(3.9, np.random.default_rng(0))).heights([[0.0, np.nan]])
