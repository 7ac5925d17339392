"""Evaluations to solution on changing problems: `Optimizer` beside multi-start local
search, cold and warm.

Every method sees the same problems and gets the same evaluations on each; a miss counts
as all of them.
"""

import argparse
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from catneuro.catgame import Optimizer, Published, landscapes
from catneuro.catgame.cones import TOLERANCE

Problem = tuple[Callable[[np.ndarray], np.ndarray], float]
SETTLED_FROM = 21

# The multi-start's settings, chosen from a sweep on seeds 100 to 103.
SAMPLES = 20
SIGMA = 0.06
HOPE = 2.0
MEMORY = 100
REVISITS = 10


def cones(rng: np.random.Generator) -> Iterator[Problem]:
    for landscape in landscapes(3.9, rng):
        yield landscape.heights, landscape.peak


def moving_peaks(rng: np.random.Generator) -> Iterator[Problem]:
    """Ten round peaks in five dimensions, which drift as well as change height."""
    centres = rng.uniform(-1, 1, (10, 5))
    heights = rng.uniform(30, 70, 10)
    widths = rng.uniform(2, 10, 10)
    while True:
        centres = np.clip(centres + rng.normal(0, 0.01, centres.shape), -1, 1)
        heights = 70 - np.abs(70 - np.maximum(heights + rng.normal(0, 7, 10), 30))
        yield (
            lambda x, c=centres, h=heights: (
                h / (1 + widths * np.square(x[:, None] - c).sum(2))
            ).max(1),
            heights.max(),
        )


class SpentError(Exception):
    """The problem is about to change."""


class Meter:
    """Counts evaluations of one problem, and notes the first that solves it."""

    def __init__(self, problem: Problem, budget: int) -> None:
        self.heights, self.peak = problem
        self.budget = budget
        self.used = 0
        self.solved_at = budget

    def __call__(self, points: np.ndarray) -> np.ndarray:
        heights = self.heights(points[: self.budget - self.used])
        if self.solved_at == self.budget and len(
            solved := np.flatnonzero(heights > self.peak * (1 - TOLERANCE))
        ):
            self.solved_at = self.used + solved[0] + 1
        self.used += len(heights)
        if len(heights) < len(points) or self.used == self.budget:
            raise SpentError
        return heights


class CATGame:
    def __init__(
        self, dimensions: int, seed: int, settings: Published | None = None
    ) -> None:
        self.optimizer = Optimizer([(-1, 1)] * dimensions, settings=settings, seed=seed)

    def solve(self, meter: Meter) -> None:
        self.optimizer.changed()
        while True:
            self.optimizer.tell(-meter(self.optimizer.ask()))


class MultiStart:
    """The best of some samples, then a (1+1)-ES that drops a climb once it is hopeless;
    again and again.

    When warm, it keeps where its latest `memory` distinct climbs ended. After a change
    it evaluates those, latest and best first, and climbs from the top few of them
    before it samples afresh.
    """

    def __init__(self, dimensions: int, seed: int, memory: int = 0) -> None:
        self.dimensions = dimensions
        self.memory = memory
        self.rng = np.random.default_rng(seed)
        self.optima = []
        self.found = []
        self.best = -math.inf

    def climb(self, meter: Meter, x: np.ndarray, height: float, sigma: float) -> None:
        steepest = 0.0
        try:
            for tries in itertools.count():
                trial = np.clip(
                    x + sigma * self.rng.standard_normal(self.dimensions), -1, 1
                )
                new = meter(trial[None])[0]
                steepest = max(
                    steepest, abs(new - height) / max(math.dist(trial, x), 1e-12)
                )
                x, height, sigma = (
                    (trial, new, sigma * 1.5)
                    if new > height
                    else (x, height, sigma * 1.5**-0.25)
                )
                if sigma < 1e-4 or (
                    tries >= 4 and height + HOPE * sigma * steepest < self.best
                ):
                    break
        finally:
            self.best = max(self.best, height)
            self.found.append((height, x))

    def solve(self, meter: Meter) -> None:
        latest = [x for _, x in sorted(self.found, key=lambda pair: -pair[0])]
        kept = np.empty((0, self.dimensions))
        for x in [*latest, *self.optima]:
            if len(kept) < self.memory and not (np.abs(kept - x).max(1) < 0.02).any():
                kept = np.vstack([kept, x])
        self.optima = kept
        self.found = []
        self.best = -math.inf
        heights = meter(kept)
        for i in np.argsort(-heights)[:REVISITS]:
            self.climb(meter, kept[i], heights[i], 0.01)
        while True:
            points = self.rng.uniform(-1, 1, (SAMPLES, self.dimensions))
            heights = meter(points)
            self.climb(meter, points[heights.argmax()], heights.max(), SIGMA)


PROBLEMS = {"cones": (cones, 2), "moving-peaks": (moving_peaks, 5)}
METHODS = {
    "optimize": CATGame,
    "multi-start, warm": lambda dimensions, seed: MultiStart(dimensions, seed, MEMORY),
    "multi-start, cold": MultiStart,
    "optimize, published settings": lambda dimensions, seed: CATGame(
        dimensions, seed, Published()
    ),
}


def run(
    method: Callable, problem: str, seed: int, changes: int, budget: int
) -> np.ndarray:
    """The cost of each problem in one sequence."""
    sequence, dimensions = PROBLEMS[problem]
    solver = method(dimensions, seed)
    meters = [
        Meter(each, budget)
        for each in itertools.islice(
            sequence(np.random.default_rng([seed, 1])), changes
        )
    ]
    for meter in meters:
        with suppress(SpentError):
            solver.solve(meter)
    return np.array([meter.solved_at for meter in meters])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", choices=PROBLEMS, default="cones")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument(
        "--budget", type=int, default=5000, help="Evaluations between changes."
    )
    options = parser.parse_args()
    print(
        f"| Method | Problems {SETTLED_FROM}-50: mean ± standard error | Median |"
        " Solved | All 50: mean |"
    )
    print("| --- | --- | --- | --- | --- |")
    for name, method in METHODS.items():
        costs = np.array(
            [
                run(method, options.problem, seed, 50, options.budget)
                for seed in range(options.runs)
            ]
        )
        late = costs[:, SETTLED_FROM - 1 :]
        error = late.mean(1).std(ddof=1) / math.sqrt(options.runs)
        figures = (
            f"{late.mean():,.0f} ± {error:,.0f} | {np.median(late):,.0f} |"
            f" {(late < options.budget).mean():.0%}"
        )
        print(f"| {name} | {figures} | {costs.mean():,.0f} |", flush=True)


if __name__ == "__main__":
    main()
