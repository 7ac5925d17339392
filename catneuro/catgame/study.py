"""The Cones World study (Waris, 7.6): its plan, its runs, and their tables."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catneuro.catgame.cones import Landscape, check_a, landscapes
from catneuro.catgame.errors import CATGameError
from catneuro.catgame.population import Published
from catneuro.catgame.sources import EXPLORATION, LETTERS
from catneuro.catgame.trial import Trial
from catneuro.culture.flow import (
    CATEGORIES,
    category_flows,
    category_of,
    community_exploration,
    community_names,
    importance,
)
from catneuro.culture.measures import segregation
from catneuro.culture.society import Integers, Rules
from catneuro.culture.topology import grid_width

_USER_LETTERS = ("U", "V", "W")
_TERRAIN_POINTS = 240


@dataclass(frozen=True)
class Plan:
    """What a study runs: each distribution, `runs` times at each value of A."""

    distributions: tuple[str, ...] = (
        "stag-hunt",
        "prisoners-dilemma",
        "stackelberg-published",
        "weighted-majority",
        "weighted-majority-annealed",
    )
    a_values: tuple[float, ...] = (1.0, 3.1, 3.6, 3.9)
    runs: int = 4
    landscapes: int = 50
    generations: int = 2500
    sample_every: int = 53
    """Generations between samples of the social measures."""
    seed: int = 0
    sources: tuple[str, ...] = ()
    """A user's own knowledge sources, each as `module:object`."""
    settings: Published = field(default_factory=Published)

    def __post_init__(self) -> None:
        for name in ("runs", "landscapes", "generations", "sample_every"):
            if getattr(self, name) < 1:
                raise CATGameError(
                    f"{name} must be at least 1, not {getattr(self, name)}."
                )
        for a in self.a_values:
            check_a(a)
        for distribution in self.distributions:
            _trial(self, distribution, np.random.default_rng(0))
        if self.generations < self.sample_every:
            raise CATGameError(
                f"A landscape of {self.generations} generations would miss the sample"
                f" taken every {self.sample_every}. Raise --generations or lower"
                " --sample-every."
            )
        cycles = (
            self.settings.cooperative_generations + 1,
            self.settings.majority_every,
            Rules.stackelberg_every,
        )
        period = math.lcm(*cycles)
        if math.gcd(self.sample_every, period) > 1:
            free = self.sample_every
            while math.gcd(free, period) > 1:
                free += 1
            raise CATGameError(
                f"Sampling every {self.sample_every} generations would lock to the"
                f" games' cycles of {cycles}. Try {free}."
            )

    @property
    def total_generations(self) -> int:
        return (
            len(self.distributions)
            * len(self.a_values)
            * self.runs
            * self.landscapes
            * self.generations
        )


class World(NamedTuple):
    """What every distribution did on one sequence of landscapes."""

    a: float
    frames: dict[str, pd.DataFrame]
    transitions: dict[str, Integers]


def _rng(plan: Plan, a: float, run: int, stream: str) -> np.random.Generator:
    """A named random stream, which does not depend on what else is in the plan."""
    key = (run, zlib.crc32(f"{float(a)} {stream}".encode()))
    seed = np.random.SeedSequence(plan.seed, spawn_key=key)
    return np.random.Generator(np.random.SFC64(seed))


def _trial(plan: Plan, distribution: str, rng: np.random.Generator) -> Trial:
    return Trial(distribution, plan.settings, plan.sources, plan.sample_every, rng)


def _letters(plan: Plan) -> tuple[str, ...]:
    return LETTERS + _USER_LETTERS[: len(plan.sources)]


def _communities(plan: Plan, trial: Trial) -> dict[str, dict[str, Any]]:
    """The columns of a trial's tables `communities` and `flows`."""
    transitions = trial.census.transitions
    exploration = community_exploration(
        EXPLORATION + trial.population.user_sources.exploration
    )
    categories = category_of(exploration)
    ranks = importance(transitions)
    origins, destinations = zip(*itertools.product(CATEGORIES, repeat=2), strict=True)
    return {
        "communities": {
            "community": community_names(_letters(plan)),
            "exploration": exploration,
            "category": np.take(CATEGORIES, categories),
            "importance": [ranks.get(mask, 0.0) for mask in range(len(transitions))],
        },
        "flows": {
            "origin": origins,
            "destination": destinations,
            "share": category_flows(transitions, categories).ravel(),
        },
    }


def _snapshots(plan: Plan, trial: Trial, endings: list[np.ndarray]) -> dict[str, Any]:
    """The least and the most segregated of the networks that ended a landscape."""
    levels = np.array([segregation(trial.census, sources) for sources in endings])
    picked = [levels.argmin(), levels.argmax()]
    size = plan.settings.population
    rows, columns = np.divmod(np.tile(np.arange(size), 2), grid_width(size))
    return {
        "kind": np.repeat(["least", "most"], size),
        "segregation": np.repeat(levels[picked], size),
        "row": rows,
        "column": columns,
        "source": np.take(_letters(plan), np.take(endings, picked, axis=0)).ravel(),
    }


def _terrain(landscape: Landscape) -> pd.DataFrame:
    """The landscape's height on a regular grid."""
    steps = np.linspace(-1, 1, _TERRAIN_POINTS)
    x, y = np.meshgrid(steps, steps)
    points = np.column_stack([x.ravel(), y.ravel()])
    heights = landscape.heights(points)
    return pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "height": heights})


def run_world(
    plan: Plan,
    a: float,
    run: int,
    on_progress: Callable[[int], None] = lambda generations: None,
) -> World:
    """Take every distribution through the same landscapes.

    Run 0 also keeps what the pictures need.
    """
    trials = {
        name: _trial(plan, name, _rng(plan, a, run, name))
        for name in plan.distributions
    }
    outcomes: dict[str, list[Any]] = {name: [] for name in trials}
    endings: dict[str, list[np.ndarray]] = {name: [] for name in trials}
    sequence = landscapes(a, _rng(plan, a, run, ""))
    for landscape in itertools.islice(sequence, plan.landscapes):
        for name, trial in trials.items():
            outcomes[name].append(trial.run(landscape, plan.generations, on_progress))
            endings[name].append(trial.population.society.sources.copy())
    parts: dict[str, list[pd.DataFrame]] = {}
    for name, trial in trials.items():
        record = pd.DataFrame(outcomes[name]).to_dict("series")
        tables = {
            "landscapes": {"landscape": range(1, plan.landscapes + 1), **record},
            **_communities(plan, trial),
        }
        if run == 0:
            tables["snapshots"] = _snapshots(plan, trial, endings[name])
        for table, columns in tables.items():
            parts.setdefault(table, []).append(
                pd.DataFrame({"distribution": name, "a": a, "run": run, **columns})
            )
    if run == 0 and a == max(plan.a_values):
        parts["terrain"] = [_terrain(landscape)]
    frames = {table: pd.concat(pieces) for table, pieces in parts.items()}
    transitions = {name: trial.census.transitions for name, trial in trials.items()}
    return World(a, frames, transitions)


def gather(plan: Plan, worlds: Iterable[World]) -> dict[str, pd.DataFrame]:
    """The study's tables. Transitions are summed over runs, and the rest are by run."""
    parts: dict[str, list[pd.DataFrame]] = {"transitions": []}
    totals: dict[tuple[str, float], Integers] = {}
    for world in worlds:
        for table, frame in world.frames.items():
            parts.setdefault(table, []).append(frame)
        for name, counts in world.transitions.items():
            totals[name, world.a] = totals.get((name, world.a), 0) + counts
    names = np.array(community_names(_letters(plan)))
    for (name, a), counts in totals.items():
        origin, destination = counts.nonzero()
        links = {
            "origin": names[origin],
            "destination": names[destination],
            "count": counts[origin, destination],
        }
        parts["transitions"].append(
            pd.DataFrame({"distribution": name, "a": a, **links})
        )
    return {
        table: pd.concat(pieces, ignore_index=True) for table, pieces in parts.items()
    }
