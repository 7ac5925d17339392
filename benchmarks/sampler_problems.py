"""The problems of benchmarks/sampler.py: look-up tables and synthetic functions.

A problem takes an Optuna trial and random numbers. It returns the value that the
sampler sees, which may be noisy, and that trial's regret: its value without noise, less
the best there is. Lower is better.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from hpo_benchmarks import HPOBench, HPOLib, NASBench201
from optuna import Trial

Problem = Callable[[Trial, np.random.Generator], tuple[float, float]]


class Table:
    """One data set of simple-hpo-bench. A trial gets one of the recorded trainings.

    Numbers are asked for by their place in the table's list, so that every sampler
    knows their order. With `as_categories` they are asked for as categories.
    """

    def __init__(self, family: type, name: str, as_categories: bool = False) -> None:
        self._family = family
        self._name = name
        self._as_categories = as_categories

    def column(self, metric: str) -> dict[str, list[float]]:
        """The recorded values of one metric, for each setting."""
        rows = self._family(self._name)._dataset
        return {key: row[metric] for key, row in rows.items()}

    @functools.cached_property
    def losses(self) -> dict[str, list[float]]:
        if self._family is HPOLib:
            return self.column("val_loss")
        accuracies = self.column("val_acc")
        return {key: [-each for each in row] for key, row in accuracies.items()}

    @functools.cached_property
    def lowest(self) -> float:
        return min(sum(row) / len(row) for row in self.losses.values())

    def setting(self, trial: Trial) -> str:
        """Ask the trial for a row of the table."""
        key = ""
        for name, choices in self._family.search_space.items():
            if self._as_categories or isinstance(choices[0], str):
                key += str(choices.index(trial.suggest_categorical(name, choices)))
            else:
                key += str(trial.suggest_int(name, 0, len(choices) - 1))
        return key

    def __call__(self, trial: Trial, rng: np.random.Generator) -> tuple[float, float]:
        row = self.losses[self.setting(trial)]
        return row[rng.integers(len(row))], sum(row) / len(row) - self.lowest


def cube(
    function: Callable[[np.ndarray], float], dimensions: int, noise: float = 0.0
) -> Problem:
    """A function of the unit cube, whose lowest value is 0."""

    def problem(trial: Trial, rng: np.random.Generator) -> tuple[float, float]:
        point = [trial.suggest_float(f"x{at}", 0, 1) for at in range(dimensions)]
        regret = float(function(np.array(point)))
        return regret + noise * rng.normal(), regret

    return problem


def off_centre(point: np.ndarray) -> np.ndarray:
    """The point as seen from an optimum that lies anywhere but at the very edge."""
    golden_steps = 0.13 + 0.618034 * np.arange(len(point))
    return point - (0.1 + 0.8 * (golden_steps % 1))


def branin(point: np.ndarray) -> float:
    x = 15 * point[0] - 5
    y = 15 * point[1]
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10 - 0.397887


_HARTMANN_DEPTHS = np.array([1, 1.2, 3, 3.2])
_HARTMANN_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(point: np.ndarray) -> float:
    """Only the first six coordinates matter."""
    apart = (_HARTMANN_WIDTHS * (point[:6] - _HARTMANN_CENTRES) ** 2).sum(1)
    return 3.32237 - _HARTMANN_DEPTHS @ np.exp(-apart)


def rosenbrock(point: np.ndarray) -> float:
    x = 4 * off_centre(point) + 1
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def ackley(point: np.ndarray) -> float:
    x = 30 * off_centre(point)
    funnel = 20 * math.exp(-0.2 * math.sqrt((x**2).mean()))
    return 20 + math.e - funnel - math.exp(np.cos(2 * math.pi * x).mean())


def ellipsoid(point: np.ndarray) -> float:
    return np.geomspace(1, 100, len(point)) @ off_centre(point) ** 2


def rastrigin(point: np.ndarray) -> float:
    x = 10 * off_centre(point)
    return (10 + x**2 - 10 * np.cos(2 * math.pi * x)).sum()


def styblinski_tang(point: np.ndarray) -> float:
    x = 10 * point - 5
    return ((x**4 - 16 * x**2 + 5 * x) / 2 + 39.166166).sum()


def levy(point: np.ndarray) -> float:
    w = 1 + 5 * off_centre(point)
    ripples = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(math.pi * w[:-1] + 1) ** 2)
    last = (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)
    return math.sin(math.pi * w[0]) ** 2 + ripples.sum() + last


def ridge(point: np.ndarray) -> float:
    """Schwefel's double sum, in which every coordinate interacts with every other."""
    return (np.cumsum(off_centre(point)) ** 2).sum()


def training(trial: Trial, rng: np.random.Generator) -> tuple[float, float]:
    """Like a network's loss: log scales, noise, and divergence near the best rate."""
    rate = math.log10(trial.suggest_float("rate", 1e-6, 1, log=True))
    batch = math.log2(trial.suggest_int("batch", 8, 1024, log=True))
    decay = math.log10(trial.suggest_float("decay", 1e-8, 1, log=True))
    width = trial.suggest_int("width", 16, 512, step=16)
    dropout = trial.suggest_float("dropout", 0, 0.8, step=0.05)
    activation = trial.suggest_categorical("activation", ["tanh", "relu", "gelu"])
    too_fast = rate + 2 - 0.2 * (batch - 5)
    regret = 0.4 * math.tanh(0.2 * too_fast**2) + 0.004 * (batch - 5) ** 2
    regret += 0.05 * math.tanh(0.3 * (decay + 3) ** 2) + 0.1 * max(decay + 2, 0)
    regret += 0.02 * math.log2(512 / width) + 0.5 * (dropout - width / 2048) ** 2
    regret += {"tanh": 0.04, "relu": 0.01, "gelu": 0}[activation]
    if too_fast > 0.7:
        regret += 10 ** (3 * too_fast)
    return regret + (0.003 + 0.05 * regret) * rng.normal(), regret


def branches(trial: Trial, rng: np.random.Generator) -> tuple[float, float]:
    """A choice among models, each with parameters of its own."""
    shared = trial.suggest_float("shared", 0, 1)
    model = trial.suggest_categorical("model", ["linear", "forest", "network"])
    count = {"linear": 1, "forest": 3, "network": 2}[model]
    point = [trial.suggest_float(f"{model}{at}", 0, 1) for at in range(count)]
    regret = {"linear": 0.25, "forest": 0.1, "network": 0}[model]
    if model == "network":
        layers = trial.suggest_int("layers", 1, 4)
        point += [trial.suggest_float(f"width{at}", 0, 1) for at in range(layers)]
        regret += 0.05 * abs(layers - 3)
    regret += (off_centre(np.array([shared, *point])) ** 2).sum()
    return regret + 0.002 * rng.normal(), regret


def switches(trial: Trial, rng: np.random.Generator) -> tuple[float, float]:
    """Categories that move the optimum of the numbers, and optional terms."""
    kinds = [trial.suggest_categorical(f"kind{at}", list("abcd")) for at in range(3)]
    point = np.array([trial.suggest_float(f"x{at}", 0, 1) for at in range(3)])
    places = np.array(["cadb".index(kind) for kind in kinds])
    regret = 0.06 * places.sum() + np.abs(off_centre(point) - 0.05 * places).sum()
    if trial.suggest_categorical("penalise", [False, True]):
        strength = trial.suggest_float("strength", 1e-5, 10, log=True)
        regret += 0.03 * (math.log10(strength) + 3) ** 2
    else:
        regret += 0.1
    return regret, regret


# The sampler was developed on these.
DEVELOPMENT: dict[str, Problem] = {
    "cifar10": Table(NASBench201, "cifar10"),
    "protein": Table(HPOLib, "protein_structure"),
    "naval": Table(HPOLib, "naval_propulsion"),
    "car": Table(HPOBench, "car"),
    "phoneme": Table(HPOBench, "phoneme"),
    "vehicle": Table(HPOBench, "vehicle"),
    "australian": Table(HPOBench, "australian"),
    "protein, categories": Table(HPOLib, "protein_structure", as_categories=True),
    "branin 2": cube(branin, 2),
    "hartmann 6": cube(hartmann, 6),
    "hartmann 6 of 12, noisy": cube(hartmann, 12, noise=0.1),
    "rosenbrock 4": cube(rosenbrock, 4),
    "ackley 8": cube(ackley, 8),
    "ellipsoid 20": cube(ellipsoid, 20),
    "training": training,
    "branches": branches,
}
# These are only for the published figures. Do not tune on them.
HELD_OUT_TABLES: dict[str, Problem] = {
    "cifar100": Table(NASBench201, "cifar100"),
    "imagenet": Table(NASBench201, "imagenet"),
    "parkinsons": Table(HPOLib, "parkinsons_telemonitoring"),
    "slice": Table(HPOLib, "slice_localization"),
    "kc1": Table(HPOBench, "kc1"),
    "segment": Table(HPOBench, "segment"),
    "blood_transfusion": Table(HPOBench, "blood_transfusion"),
    "credit_g": Table(HPOBench, "credit_g"),
}
HELD_OUT_FUNCTIONS: dict[str, Problem] = {
    "rastrigin 4": cube(rastrigin, 4),
    "styblinski-tang 5": cube(styblinski_tang, 5),
    "levy 15": cube(levy, 15),
    "ridge 8, noisy": cube(ridge, 8, noise=0.02),
    "switches": switches,
}
