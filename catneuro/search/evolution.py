"""The search as an ask/tell loop over a population of blueprints and one of modules for
each species (Waris 9.3).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from catneuro.genome.graph import Dense, Graph, Slot, minimal
from catneuro.genome.lowering import Assembly, Lowering, species_used
from catneuro.genome.starts import first_blueprints, first_modules, wandered
from catneuro.genome.traits import traits
from catneuro.search.individual import FAILED, Individual
from catneuro.search.population import Culture, Population
from catneuro.search.ranking import fronts, ranked
from catneuro.search.screening import Observation, most_promising, remembered
from catneuro.search.settings import SearchSettings
from catneuro.search.sources import SOURCES, Elite, load_source
from catneuro_base.errors import CATNeuroError

_FOUNDING, _DEALING, _BREEDING = range(3)


class SearchError(CATNeuroError):
    """The search cannot go on as asked. The message names the cause."""


@dataclass(frozen=True)
class Candidate:
    number: int
    assembly: Assembly
    donor: int | None  # the trial whose weights it may inherit
    source: str  # the knowledge source that made it


@dataclass(frozen=True)
class Trial:
    """An evaluated assembly.

    `number` is its candidate's, or that of an earlier, identical one.
    """

    number: int
    assembly: Assembly
    loss: float
    size: int


@dataclass
class _State:
    populations: list[Population]  # the blueprints, then each species
    generation: int = 0
    stale_generations: int = 0
    best: list[Trial] = field(default_factory=list)
    front: list[Trial] = field(default_factory=list)
    # for each blueprint, the places of the modules that it is trying
    dealt: list[dict[int, int]] | None = None
    # None in a search that began without screening
    observations: list[Observation] | None = None


_STATE = TypeAdapter(_State)


class Evolution:
    """Its random numbers depend only on the seed and the generation, so `to_json`
    between generations loses nothing.
    """

    def __init__(self, settings: SearchSettings, lowering: Lowering, seed: int) -> None:
        inputs = len(lowering.inputs)
        if settings.blueprint.max_nodes < inputs + 2:
            raise SearchError(
                f"search.blueprint.max_nodes is {settings.blueprint.max_nodes}, but"
                f" {inputs} inputs, one module and the output need {inputs + 2}."
            )
        self.settings = settings
        self._lowering = lowering
        self._seed = seed
        self._sources = SOURCES | {
            name: load_source(name) for name in settings.extra_sources
        }
        if settings.method != "cultural":
            self._sources = {
                settings.method: Elite(
                    math.ceil(settings.accepted_share * settings.population)
                )
            }
        self._cultures = [
            Culture(settings, each, self._sources)
            for each in (settings.blueprint, *settings.modules)
        ]
        self._asked = False
        screened = settings.method == "cultural" and settings.brood > 1
        populations = self._founded(np.random.default_rng([seed, _FOUNDING]))
        self._state = _State(populations, observations=[] if screened else None)

    def _founded(
        self, rng: np.random.Generator, wandering: bool = False
    ) -> list[Population]:
        settings = self.settings
        inputs = self._lowering.inputs
        populations = list[Population]()
        widths = [unit.width for unit in inputs]
        bins = next((at for at, unit in enumerate(inputs) if unit.ordered), None)
        for culture, species in zip(
            self._cultures, (settings.blueprint, *settings.modules), strict=True
        ):
            shared, counters = (
                minimal(1, Dense(1)) if populations else minimal(len(inputs), Slot(0))
            )
            breeder = culture.breeder(counters, rng)
            varied = settings.start == "varied"
            if populations:
                graphs = first_modules(shared, settings.population, breeder)
            else:
                graphs = first_blueprints(
                    shared, widths, settings.population, varied, breeder, bins
                )
            if wandering:
                graphs = [
                    wandered(graph, species.operations, breeder) for graph in graphs
                ]
            populations.append(
                culture.found([Individual(graph) for graph in graphs], counters)
            )
        return populations

    @property
    def source_names(self) -> list[str]:
        return list(self._sources)

    @property
    def generation(self) -> int:
        """How many are finished."""
        return self._state.generation

    @property
    def best(self) -> list[Trial]:
        """The best assemblies so far, in the order of the ranking.

        The first has the lowest loss.
        """
        return self._state.best

    @property
    def front(self) -> list[Trial]:
        """The assemblies so far that no other beats in both loss and size, the lowest
        loss first.
        """
        return self._state.front

    @property
    def finished(self) -> bool:
        generations = self.settings.generations or np.inf
        patience = self.settings.patience or np.inf
        return (
            self.generation >= generations or self._state.stale_generations >= patience
        )

    def donors(self) -> set[int]:
        """The trials whose weights may still be asked for."""
        blueprints = self._state.populations[0]
        remembered = [
            each
            for group in (blueprints.individuals, *blueprints.memories)
            for each in group
        ]
        return {each.trial for each in remembered if each.trial is not None} | {
            trial.number for trial in (*self.best, *self.front)
        }

    def ask(self) -> list[Candidate]:
        """Each blueprint, assembled with its modules."""
        blueprints = self._state.populations[0]
        if self._state.dealt is None:
            self._deal([[each] for each in blueprints.individuals])
        self._asked = True
        first = self.generation * self.settings.population
        return [
            Candidate(
                first + place,
                Assembly(each.graph, each.modules),
                each.trial,
                self.source_names[source],
            )
            for place, (each, source) in enumerate(
                zip(blueprints.individuals, blueprints.sources, strict=True)
            )
        ]

    def tell(self, trials: Sequence[Trial | None]) -> None:
        """Take a trial for each candidate, or None where it failed, and breed the next
        generation.
        """
        state = self._state
        if not self._asked or state.dealt is None or len(trials) != len(state.dealt):
            raise SearchError(
                "tell() needs one result for each candidate of the last ask()."
            )
        blueprints, *species = state.populations
        first = self.generation * self.settings.population
        for place, (dealt, trial) in enumerate(zip(state.dealt, trials, strict=True)):
            loss, size, number = (
                (trial.loss, trial.size, trial.number)
                if trial
                else (FAILED, FAILED, None)
            )
            each = blueprints.individuals[place]
            blueprints.individuals[place] = Individual(
                each.graph, loss, size, True, each.modules, number
            )
            # only screening can deal a module twice; its lower loss then stands
            for kind, index in dealt.items():
                module = species[kind].individuals[index]
                if not module.evaluated or loss < module.loss:
                    species[kind].individuals[index] = Individual(
                        module.graph, loss, size, True
                    )
            if state.observations is not None and number in (None, first + place):
                state.observations.append(Observation(self._traits(each), loss, size))

        self._keep_best(
            [
                trial
                for number, trial in enumerate(trials, first)
                if trial and trial.number == number
            ]
        )
        rng = np.random.default_rng([self._seed, _BREEDING, self.generation])
        state.generation = state.generation + 1
        state.dealt = None
        self._asked = False
        if self.settings.method == "random":
            state.populations = self._founded(rng, wandering=True)
            return
        state.observations = state.observations and remembered(state.observations)
        broods = self._cultures[0].evolve(
            blueprints, rng, self.settings.brood if state.observations else 1
        )
        for culture, population in zip(self._cultures[1:], species, strict=True):
            population.individuals = [
                each for (each,) in culture.evolve(population, rng)
            ]
        self._deal(broods)

    def _traits(self, blueprint: Individual) -> list[float]:
        return traits(
            Assembly(blueprint.graph, blueprint.modules),
            self._lowering,
            self.settings.space,
        )

    def _deal(self, broods: Sequence[Sequence[Individual]]) -> None:
        """Give each offspring its modules, and keep one of each brood.

        Only broods are dealt with replacement.
        """
        state = self._state
        rng = np.random.default_rng([self._seed, _DEALING, self.generation])
        blueprints, *species = state.populations
        size = len(broods[0])
        decks = [iter(rng.permutation(sum(map(len, broods))) // size) for _ in species]

        def with_modules(blueprint: Individual) -> tuple[Individual, dict[int, int]]:
            modules: dict[int, Graph] = {}
            dealt: dict[int, int] = {}
            for kind in species_used(blueprint.graph):
                if (
                    kind in blueprint.modules
                    and rng.random() < self.settings.keep_module_probability
                ):
                    modules[kind] = blueprint.modules[kind]
                else:
                    dealt[kind] = int(next(decks[kind]))
                    modules[kind] = species[kind].individuals[dealt[kind]].graph
            return replace(blueprint, modules=modules), dealt

        options = [[with_modules(each) for each in brood] for brood in broods]
        places = [0] * len(broods)
        if state.observations:
            rows = [[self._traits(each) for each, _ in brood] for brood in options]
            places = most_promising(rows, state.observations, self.settings.ranking)
        chosen = [brood[place] for brood, place in zip(options, places, strict=True)]
        blueprints.individuals = [each for each, _ in chosen]
        state.dealt = [dealt for _, dealt in chosen]

    def _keep_best(self, trials: Sequence[Trial]) -> None:
        state = self._state
        improved = any(
            not state.best or trial.loss < state.best[0].loss for trial in trials
        )
        state.stale_generations = 0 if improved else state.stale_generations + 1
        pool = sorted([*state.front, *trials], key=lambda each: each.loss)
        numbers = fronts([each.loss for each in pool], [each.size for each in pool])
        state.front = [
            each for each, number in zip(pool, numbers, strict=True) if number == 0
        ]
        pool = [*state.best, *trials]
        order = (
            ranked(
                [each.loss for each in pool],
                [each.size for each in pool],
                self.settings.ranking,
            )
            if pool
            else []
        )
        state.best = [pool[index] for index in order[: self.settings.keep_best]]

    def to_json(self) -> bytes:
        return _STATE.dump_json(self._state)

    def restore(self, saved: bytes | str) -> Self:
        self._state = _STATE.validate_json(saved)
        return self
