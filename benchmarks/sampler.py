"""CulturalSampler beside Optuna's samplers, for docs/results/sampler.md.

    python benchmarks/sampler.py tpe gp hypervolume times ablation [--cache DIR]

It needs the `bench` extra. Every search is kept in the cache folder, so a run that is
stopped goes on. Delete the folder's `cultural` files after changing the sampler.
"""

import argparse
import contextlib
import json
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import optuna
from optuna.samplers import (
    BaseSampler,
    GPSampler,
    NSGAIISampler,
    RandomSampler,
    TPESampler,
)
from sampler_problems import (
    DEVELOPMENT,
    HELD_OUT_FUNCTIONS,
    HELD_OUT_TABLES,
    Problem,
    Table,
)

from catneuro.sampler import CulturalSampler
from catneuro.search.individual import Individual
from catneuro.search.population import Culture
from catneuro.search.sources import SOURCE_NAMES

PROBLEMS = DEVELOPMENT | HELD_OUT_TABLES | HELD_OUT_FUNCTIONS
TABLE_SEEDS = 30
FUNCTION_SEEDS = 8
GP_SEEDS = 6
HYPERVOLUME_SEEDS = 10
ABLATION_SEEDS = 8
ABLATION_TRIALS = 50
RESAMPLES = 2000


def new_sampler(name: str, seed: int) -> BaseSampler:
    if name == "tpe":
        return TPESampler(seed=seed, multivariate=True)
    peers = {"gp": GPSampler, "nsga": NSGAIISampler, "random": RandomSampler}
    if name in peers:
        return peers[name](seed=seed)
    settings = {
        "cultural, no forecast": {"brood": 1},
        "cultural, no game": {"distribution": "random"},
    }
    return CulturalSampler(seed=seed, settings=settings.get(name))


@contextlib.contextmanager
def ablated(name: str) -> Iterator[None]:
    """Take out a part for which the sampler has no setting."""
    distribute = Culture.distribute

    def blind(culture: Any, _: Any, places: Any, rng: Any, brood: int = 1) -> Any:
        broods = [culture.genes.sample(brood, rng) for _ in places]
        return [[Individual(genome) for genome in each] for each in broods]

    def without_source(culture: Any, population: Any, rng: Any) -> None:
        distribute(culture, population, rng)
        banned = SOURCE_NAMES.index(name.split()[-1])
        others = [each for each in range(len(SOURCE_NAMES)) if each != banned]
        for place, source in enumerate(population.sources):
            if source == banned:
                population.sources[place] = int(rng.choice(others))

    with contextlib.ExitStack() as stack:
        if name == "cultural, no sources":
            stack.enter_context(mock.patch.object(Culture, "breed", blind))
        elif name.split()[-1] in SOURCE_NAMES:
            stack.enter_context(
                mock.patch.object(Culture, "distribute", without_source)
            )
        yield


def regret_curve(problem: Problem, sampler: str, trials: int, seed: int) -> list[float]:
    """After each trial, the regret of the one that looks best."""
    rng = np.random.default_rng([seed, 7])
    study = optuna.create_study(sampler=new_sampler(sampler, seed))
    best = (np.inf, np.inf)
    curve = []
    with ablated(sampler):
        for _ in range(trials):
            trial = study.ask()
            result = problem(trial, rng)
            study.tell(trial, result[0])
            best = result if result[0] < best[0] else best
            curve.append(float(best[1]))
    return curve


class Cache:
    """A file of results for each name, with an entry for each seed."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def get(self, name: str, seeds: int, search: Callable[[int], Any]) -> np.ndarray:
        path = self._folder / f"{name}.json"
        results = json.loads(path.read_text()) if path.exists() else []
        for seed in range(len(results), seeds):
            results.append(search(seed))
            path.write_text(json.dumps(results))
        return np.array(results[:seeds])

    def curves(self, sampler: str, problem: str, trials: int, seeds: int) -> np.ndarray:
        """(seeds, trials)"""
        return self.get(
            f"{sampler}; {problem}; {trials}",
            seeds,
            lambda seed: regret_curve(PROBLEMS[problem], sampler, trials, seed),
        )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figures(values: Any, digits: str = ".3g") -> str:
    return " / ".join(format(each, digits) for each in values)


def overall(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> str:
    """The geometric mean of the ratios of mean regrets, with a 95% bootstrap interval.

    Each problem has an array of (seeds, lengths) on either side. A mean regret counts
    as a thousandth of the other side's first at least, so that no ratio is 0.
    """
    rng = np.random.default_rng(0)

    def means(regrets: np.ndarray) -> np.ndarray:
        picks = rng.integers(len(regrets), size=(RESAMPLES, len(regrets)))
        picks[0] = np.arange(len(regrets))
        return regrets[picks].mean(1)

    logs = []
    for own, other in zip(ours, theirs, strict=True):
        floor = 1e-3 * other[:, 0].mean() or 1e-12
        logs.append(np.log(means(own).clip(floor) / means(other).clip(floor)))
    by_length = np.mean(logs, 0)
    whole = np.exp(by_length.mean(1))
    low, high = np.quantile(whole, [0.025, 0.975])
    each = figures(np.exp(by_length[0]), ".2f")
    return f"{each}; in all {whole[0]:.2f} ({low:.2f} to {high:.2f})"


def against(
    cache: Cache,
    peer: str,
    problems: Mapping[str, Problem],
    seeds: int,
    peer_seeds: int,
    lengths: Sequence[int],
) -> None:
    """Our regret after 25, 50 and 100 trials, over the peer's after these lengths."""
    row("Problem", "Ours", f"{peer} after {figures(lengths)}", "Ratio")
    ours = []
    theirs = []
    equal = []
    for name in problems:
        curves = cache.curves(peer, name, lengths[-1], peer_seeds)
        theirs.append(curves[:, np.subtract(lengths, 1)])
        equal.append(curves[:, [24, 49, 99]])
        ours.append(cache.curves("cultural", name, 100, seeds)[:, [24, 49, 99]])
        own = ours[-1].mean(0)
        other = theirs[-1].mean(0)
        row(name, figures(own), figures(other), figures(own / other, ".2f"))
    print("Geometric mean:", overall(ours, theirs))
    print("At equal trials:", overall(ours, equal), "\n")


def tpe(cache: Cache) -> None:
    lengths = (50, 100, 200)
    against(cache, "tpe", HELD_OUT_TABLES, TABLE_SEEDS, TABLE_SEEDS, lengths)
    against(cache, "tpe", HELD_OUT_FUNCTIONS, FUNCTION_SEEDS, FUNCTION_SEEDS, lengths)


def gp(cache: Cache) -> None:
    against(cache, "gp", HELD_OUT_TABLES, TABLE_SEEDS, GP_SEEDS, (25, 50, 100))


def dominated_area(points: np.ndarray) -> float:
    """The area that points dominate, up to (1, 1)."""
    ordered = points[np.argsort(points[:, 0])].clip(max=1)
    heights = 1 - np.minimum.accumulate(ordered[:, 1])
    return float(np.diff(ordered[:, 0], append=1) @ heights)


def hypervolumes(cache: Cache, name: str, sampler: str, trials: int) -> np.ndarray:
    """The share of the whole table's hypervolume that each seed's trials dominate.

    Errors and sizes are means over the recorded trainings, scaled from the table's
    lowest to its highest.
    """
    table = PROBLEMS[name]
    assert isinstance(table, Table)
    sizes = table.column("model_size")
    places = {key: place for place, key in enumerate(sizes)}
    means = np.array([[np.mean(table.losses[key]), sizes[key][0]] for key in sizes])
    scaled = (means - means.min(0)) / np.ptp(means, axis=0)

    def search(seed: int) -> float:
        rng = np.random.default_rng([seed, 7])
        study = optuna.create_study(
            sampler=new_sampler(sampler, seed), directions=["minimize"] * 2
        )
        tried = []
        for _ in range(trials):
            trial = study.ask()
            key = table.setting(trial)
            study.tell(trial, [rng.choice(table.losses[key]), sizes[key][0]])
            tried.append(places[key])
        front = [tried[each.number] for each in study.best_trials]
        return dominated_area(scaled[front]) / dominated_area(scaled)

    return cache.get(f"{sampler}; {name}; {trials}; front", HYPERVOLUME_SEEDS, search)


def hypervolume(cache: Cache) -> None:
    searches = [("cultural", 100), ("nsga", 100), ("nsga", 200)]
    row("Set", *(f"{sampler} after {trials}" for sampler, trials in searches))
    for name in ("cifar100", "imagenet"):
        shares = [hypervolumes(cache, name, *search) for search in searches]
        errors = [each.std(ddof=1) / len(each) ** 0.5 for each in shares]
        pairs = zip(shares, errors, strict=True)
        row(name, *(f"{each.mean():.4f} ± {error:.4f}" for each, error in pairs))


def suggestion_ms(problem: Problem, sampler: str, trial: int) -> float:
    """The mean CPU time of the 40 trials around this one.

    The sampler takes over from random search 200 trials before.
    """
    rng = np.random.default_rng(0)
    study = optuna.create_study(sampler=RandomSampler(seed=0))

    def run(count: int) -> None:
        study.optimize(lambda each: problem(each, rng)[0], count)

    run(trial - 200)
    study.sampler = new_sampler(sampler, 0)
    run(180)
    began = time.process_time()
    run(40)
    return (time.process_time() - began) / 40 * 1000


def times(cache: Cache) -> None:
    row("Problem", "Ours at 200", "TPE at 200", "Ours at 2,000")
    for name in ("cifar100", "slice", "kc1", "levy 15"):
        points = (("cultural", 200), ("tpe", 200), ("cultural", 2000))
        row(name, *(f"{suggestion_ms(PROBLEMS[name], *at):.1f} ms" for at in points))


def ablation(cache: Cache) -> None:
    """Each variant's regret over the whole sampler's, after 25 and 50 trials."""
    row("Variant", "Tables", "Functions")
    removed = ("forecast", "sources", "game", *SOURCE_NAMES)
    for name in (*(f"cultural, no {part}" for part in removed), "random"):
        cells = []
        for problems, seeds in (
            (HELD_OUT_TABLES, TABLE_SEEDS),
            (HELD_OUT_FUNCTIONS, FUNCTION_SEEDS),
        ):
            variant = [
                cache.curves(name, each, ABLATION_TRIALS, ABLATION_SEEDS)[:, [24, 49]]
                for each in problems
            ]
            whole = [
                cache.curves("cultural", each, 100, seeds)[:, [24, 49]]
                for each in problems
            ]
            cells.append(overall(variant, whole))
        row(name, *cells)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (tpe, gp, hypervolume, times, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--cache", type=Path, default=Path("runs/sampler-benchmark"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for part in arguments.parts:
        parts[part](Cache(arguments.cache))
