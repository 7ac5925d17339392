"""The dynamic Cones World (Waris, 7.1).

A thousand cones stand on [-1, 1]², and their heights follow the logistic map.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catneuro.catgame.errors import CATGameError
from catneuro.culture.society import Floats, inline, kernel

TOLERANCE = 0.001
"""A landscape is solved within this share of its peak's height.

The strict test takes it as an absolute distance.
"""

_CONES = 1000
_HEIGHTS = (5.0, 20.0)
_SLOPES = (20.0, 30.0)
_LOGISTIC_START = 0.45
_SHIFT = 0.33
_SIDE = 128
X, Y, HEIGHT, SLOPE = range(4)


class Landscape(NamedTuple):
    """The cones, and for each cell of a grid the few that can be the highest in it."""

    cones: Floats
    """A row for each: X, Y, HEIGHT, SLOPE."""
    starts: NDArray[np.uint32]
    """Cell c has the cones `candidates[starts[c]:starts[c + 1]]`."""
    candidates: NDArray[np.uint16]
    peak: float

    def heights(self, points: Floats) -> Floats:
        """Eq 7-1 for each row of `points`."""
        points = np.ascontiguousarray(points, np.float64)
        if points.ndim != 2 or points.shape[1] != 2 or not (np.abs(points) <= 1).all():
            raise CATGameError(
                "Points in Cones World are rows of two numbers from -1 to 1."
            )
        heights = np.empty(len(points))
        measure_heights(self, points, len(points), heights)
        return heights


def check_a(a: float) -> None:
    if not 0 < a <= 4:
        raise CATGameError(
            "A must be above 0 and at most 4, where the logistic map stays in [0, 1],"
            f" not {a}."
        )


def landscapes(a: float, rng: np.random.Generator) -> Iterator[Landscape]:
    """An endless sequence of landscapes, in which one change precedes the first.

    Args:
        a: The logistic map's parameter, above 0 and at most 4. Changes become chaotic
            from about 3.57.
        rng: Places the cones, and chooses which rise and which fall.

    Example:
        >>> landscape = next(landscapes(3.9, np.random.default_rng(0)))
        >>> bool(landscape.heights(np.zeros((1, 2)))[0] <= landscape.peak)
        True
    """
    check_a(a)
    low, high = np.transpose([(-1, 1), (-1, 1), _HEIGHTS, _SLOPES])
    cones = rng.uniform(low, high, (_CONES, 4))
    logistic = _LOGISTIC_START
    while True:
        cones = cones.copy()
        logistic = _change(cones, cones[:, HEIGHT].max(), a, logistic, rng)
        yield Landscape(cones, *_index(cones), float(cones[:, HEIGHT].max()))


@kernel
def _change(
    cones: Floats, tallest: float, a: float, logistic: float, rng: np.random.Generator
) -> float:
    """Move each height by the next term of the map, and return the last term.

    A cone rises or falls at random, but never rises above the tallest.
    """
    for cone in range(len(cones)):
        logistic = a * logistic * (1 - logistic)
        shift = _SHIFT * logistic * tallest
        rises = rng.random() < 0.5 and cones[cone, HEIGHT] + shift <= tallest
        cones[cone, HEIGHT] += shift if rises else -shift
    return logistic


@inline
def _distance(cones: Floats, cone: int, x: float, y: float) -> float:
    return np.sqrt((x - cones[cone, X]) ** 2 + (y - cones[cone, Y]) ** 2)


@kernel
def _split(
    cones: Floats,
    side: int,
    coarse: tuple[np.ndarray, np.ndarray],
    fine: tuple[np.ndarray, np.ndarray],
) -> None:
    """Halve the cells.

    A cone is dropped from a cell if at its highest there it is below another at its
    lowest.
    """
    starts, candidates = coarse
    new_starts, kept = fine
    count = 0
    radius = np.sqrt(2.0) / side
    for row in range(side):
        for column in range(side):
            x = (2 * row + 1) / side - 1
            y = (2 * column + 1) / side - 1
            parent = row // 2 * (side // 2) + column // 2
            floor = -np.inf
            for cone in candidates[starts[parent] : starts[parent + 1]]:
                farthest = _distance(cones, cone, x, y) + radius
                floor = max(floor, cones[cone, HEIGHT] - cones[cone, SLOPE] * farthest)
            for cone in candidates[starts[parent] : starts[parent + 1]]:
                nearest = max(_distance(cones, cone, x, y) - radius, 0.0)
                kept[count] = cone
                count += cones[cone, HEIGHT] - cones[cone, SLOPE] * nearest >= floor
            new_starts[row * side + column + 1] = count


def _index(cones: Floats) -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    """A landscape's `starts` and `candidates`, by halving one cell repeatedly."""
    side = 1
    grid = (
        np.array([0, len(cones)], np.uint32),
        np.arange(len(cones), dtype=np.uint16),
    )
    while side < _SIDE:
        side *= 2
        fine = (
            np.zeros(side * side + 1, np.uint32),
            np.empty(4 * int(grid[0][-1]), np.uint16),
        )
        _split(cones, side, grid, fine)
        grid = fine
    return grid


@inline
def _cell_along(coordinate: float) -> int:
    return min(int((coordinate + 1) * (_SIDE / 2)), _SIDE - 1)


@kernel
def measure_heights(
    landscape: Landscape, points: Floats, count: int, heights: Floats
) -> None:
    """Write the heights of the first `count` points, which must lie in the square."""
    cones = landscape.cones
    for i in range(count):
        x = points[i, 0]
        y = points[i, 1]
        cell = np.uint32(_cell_along(x) * _SIDE + _cell_along(y))
        height = -np.inf
        for place in range(landscape.starts[cell], landscape.starts[cell + 1]):
            cone = landscape.candidates[np.uint32(place)]
            distance = _distance(cones, cone, x, y)
            here = cones[cone, HEIGHT] - cones[cone, SLOPE] * distance
            height = here if here > height else height
        heights[i] = height
