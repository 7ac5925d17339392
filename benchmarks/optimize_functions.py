"""`optimize` beside SciPy's differential evolution and restarted CMA-ES on multimodal
functions, at equal evaluations.

Each seed moves the optimum off centre. The other two restart when they stop early, so
all get the whole budget.
"""

import argparse
import itertools
from collections.abc import Callable
from contextlib import suppress

import cma
import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import special_ortho_group

from catneuro import optimize

SOLVED = 1e-6
Function = Callable[[np.ndarray], np.ndarray]


def rastrigin(x: np.ndarray) -> np.ndarray:
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(-1)


def ackley(x: np.ndarray) -> np.ndarray:
    return (
        20
        + np.e
        - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(-1)))
        - np.exp(np.cos(2 * np.pi * x).mean(-1))
    )


def griewank(x: np.ndarray) -> np.ndarray:
    return (
        1
        + (x**2).sum(-1) / 4000
        - np.cos(x / np.sqrt(np.arange(1, x.shape[-1] + 1))).prod(-1)
    )


def schwefel(x: np.ndarray) -> np.ndarray:
    return (418.9828872724338 - x * np.sin(np.sqrt(np.abs(x)))).sum(-1)


def styblinski_tang(x: np.ndarray) -> np.ndarray:
    return (39.16616570377142 + (x**4 - 16 * x**2 + 5 * x) / 2).sum(-1)


# The function, the half-width of its box, the largest shift as a share of that, and
# whether it is rotated.
FUNCTIONS = {
    "Rastrigin": (rastrigin, 5.12, 0.4, False),
    "Ackley": (ackley, 32.768, 0.4, False),
    "Griewank": (griewank, 600.0, 0.4, False),
    "Schwefel": (schwefel, 500.0, 0.04, False),
    "Styblinski-Tang": (styblinski_tang, 5.0, 0.3, False),
    "Rastrigin, rotated": (rastrigin, 5.12, 0.4, True),
    "Ackley, rotated": (ackley, 32.768, 0.4, True),
    "Griewank, rotated": (griewank, 600.0, 0.4, True),
}


class SpentError(Exception):
    """The budget is used up, or the problem is solved."""


class Problem:
    """A function on [-1, 1] in every dimension, which keeps its own count and its
    lowest value.
    """

    def __init__(
        self,
        spec: tuple[Function, float, float, bool],
        dimensions: int,
        seed: int,
        budget: int,
    ) -> None:
        self.function, self.radius, shift, rotated = spec
        rng = np.random.default_rng([seed, dimensions])
        self.centre = rng.uniform(-shift, shift, dimensions)
        self.rotation = (
            special_ortho_group.rvs(dimensions, random_state=rng)
            if rotated
            else np.eye(dimensions)
        )
        self.bounds = [(-1, 1)] * dimensions
        self.left = budget
        self.lowest = np.inf

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values = self.function(
            (np.atleast_2d(points) - self.centre) @ self.rotation * self.radius
        )
        self.lowest = values[: self.left].min(initial=self.lowest)
        self.left -= len(values)
        if self.left <= 0 or self.lowest < SOLVED:
            raise SpentError
        return values


def catgame(problem: Problem, seed: int) -> None:
    optimize(problem, problem.bounds, problem.left, vectorized=True, seed=seed)


def scipy_evolution(problem: Problem, seed: int) -> None:
    rng = np.random.default_rng(seed)
    while True:
        differential_evolution(lambda x: problem(x)[0], problem.bounds, rng=rng)


def cma_es(problem: Problem, seed: int) -> None:
    """IPOP: the population doubles at each restart."""
    rng = np.random.default_rng(seed)
    dimensions = len(problem.bounds)
    for restart in itertools.count():
        size = int(4 + 3 * np.log(dimensions)) * 2**restart
        options = {
            "bounds": [-1, 1],
            "popsize": size,
            "seed": int(rng.integers(1, 2**31)),
            "verbose": -9,
        }
        strategy = cma.CMAEvolutionStrategy(
            rng.uniform(-0.8, 0.8, dimensions), 0.4, options | {"tolfun": 1e-8}
        )
        while not strategy.stop():
            points = strategy.ask()
            strategy.tell(points, problem(np.array(points)).tolist())


METHODS = {"optimize": catgame, "SciPy DE": scipy_evolution, "CMA-ES": cma_es}


def median_error(
    method: Callable, spec: tuple, dimensions: int, seeds: range, budget: int
) -> float:
    """Errors below `SOLVED` count as 0."""
    problems = [Problem(spec, dimensions, seed, budget) for seed in seeds]
    for seed, problem in zip(seeds, problems, strict=True):
        with suppress(SpentError):
            method(problem, seed)
    return float(
        np.median([problem.lowest * (problem.lowest >= SOLVED) for problem in problems])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=7)
    parser.add_argument("--budget", type=int, default=20_000)
    options = parser.parse_args()
    print(
        "| Function | Dimensions |",
        " | ".join(METHODS),
        "|\n|" + " --- |" * (len(METHODS) + 2),
    )
    table = []
    for (name, spec), dimensions in itertools.product(FUNCTIONS.items(), (2, 5, 10)):
        row = [
            median_error(run, spec, dimensions, range(options.seeds), options.budget)
            for run in METHODS.values()
        ]
        table.append([float(f"{error:.3g}") for error in row])
        print(
            f"| {name} | {dimensions} |",
            " | ".join(f"{error:g}" for error in table[-1]),
            "|",
            flush=True,
        )
    ours, *others = np.transpose(table)
    for name, theirs in zip(list(METHODS)[1:], others, strict=True):
        better, level, worse = (
            np.count_nonzero(np.sign(ours - theirs) == sign) for sign in (-1, 0, 1)
        )
        print(f"Against {name}: {better} better, {level} level, {worse} worse")


if __name__ == "__main__":
    main()
