"""The search as an ask/tell loop over a population of blueprints and one of modules for each species (Waris 9.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from catneuro.genome.graph import Dense, Graph, Slot, minimal
from catneuro.genome.lowering import Assembly, species_used
from catneuro.search.individual import FAILED, Individual
from catneuro.search.population import Culture, Population
from catneuro.search.ranking import fronts, ranked
from catneuro.search.settings import SearchSettings
from catneuro.search.sources import SOURCES, load_source
from catneuro.search.starts import first_blueprints, first_modules

_FOUNDING, _DEALING, _BREEDING = range(3)


class SearchError(ValueError):
    """The search cannot go on as asked. The message names the cause."""


@dataclass(frozen=True)
class Candidate:
    number: int
    assembly: Assembly
    donor: int | None  # the trial whose weights it may inherit
    source: str  # the knowledge source that made it


@dataclass(frozen=True)
class Trial:
    """An evaluated assembly. `number` is its candidate's, or that of an earlier, identical one."""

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


_STATE = TypeAdapter(_State)


class Evolution:
    """Its random numbers depend only on the seed and the generation, so `to_json` between generations loses nothing."""

    def __init__(
        self, settings: SearchSettings, input_widths: Sequence[int], seed: int, bins: int | None = None
    ) -> None:
        if settings.blueprint.max_nodes < len(input_widths) + 2:
            raise SearchError(
                f"search.blueprint.max_nodes is {settings.blueprint.max_nodes}, but {len(input_widths)} inputs, "
                f"one module and the output need {len(input_widths) + 2}."
            )
        self.settings, self._seed = settings, seed
        self._sources = SOURCES | {name: load_source(name) for name in settings.extra_sources}
        self._cultures = [Culture(settings, each, self._sources) for each in (settings.blueprint, *settings.modules)]
        self._asked: list[tuple[Assembly, dict[int, int]]] | None = None
        rng = np.random.default_rng([seed, _FOUNDING])
        populations: list[Population] = []
        for culture in self._cultures:
            shared, counters = minimal(1, Dense(1)) if populations else minimal(len(input_widths), Slot(0))
            breeder, varied = culture.breeder(counters, rng), settings.start == "varied"
            if populations:
                graphs = first_modules(shared, settings.population, breeder)
            else:
                graphs = first_blueprints(shared, input_widths, settings.population, varied, breeder, bins)
            populations.append(culture.found([Individual(graph) for graph in graphs], counters))
        self._state = _State(populations)

    @property
    def source_names(self) -> list[str]:
        return list(self._sources)

    @property
    def generation(self) -> int:
        """How many are finished."""
        return self._state.generation

    @property
    def best(self) -> list[Trial]:
        """The best assemblies so far, in the order of the ranking. The first has the lowest loss."""
        return self._state.best

    @property
    def front(self) -> list[Trial]:
        """The assemblies so far that no other beats in both loss and size, the lowest loss first."""
        return self._state.front

    @property
    def finished(self) -> bool:
        generations, patience = self.settings.generations or np.inf, self.settings.patience or np.inf
        return self.generation >= generations or self._state.stale_generations >= patience

    def donors(self) -> set[int]:
        """The trials whose weights may still be asked for."""
        blueprints = self._state.populations[0]
        remembered = [each for group in (blueprints.individuals, *blueprints.memories) for each in group]
        return {each.trial for each in remembered if each.trial is not None} | {
            trial.number for trial in (*self.best, *self.front)
        }

    def ask(self) -> list[Candidate]:
        """Assemble each blueprint, with modules dealt from each species without replacement."""
        rng = np.random.default_rng([self._seed, _DEALING, self.generation])
        blueprints, *species = self._state.populations
        decks = [iter(rng.permutation(self.settings.population).tolist()) for _ in species]
        self._asked = []
        for blueprint in blueprints.individuals:
            modules: dict[int, Graph] = {}
            dealt: dict[int, int] = {}
            for kind in species_used(blueprint.graph):
                if kind in blueprint.modules and rng.random() < self.settings.keep_module_probability:
                    modules[kind] = blueprint.modules[kind]
                else:
                    dealt[kind] = next(decks[kind])
                    modules[kind] = species[kind].individuals[dealt[kind]].graph
            self._asked.append((Assembly(blueprint.graph, modules), dealt))
        first = self.generation * self.settings.population
        return [
            Candidate(first + place, assembly, blueprints.individuals[place].trial, self.source_names[source])
            for place, ((assembly, _), source) in enumerate(zip(self._asked, blueprints.sources, strict=True))
        ]

    def tell(self, trials: Sequence[Trial | None]) -> None:
        """Take a trial for each candidate, or None where it failed, and breed the next generation."""
        if self._asked is None or len(trials) != len(self._asked):
            raise SearchError("tell() needs one result for each candidate of the last ask().")
        blueprints, *species = self._state.populations
        for place, ((assembly, dealt), trial) in enumerate(zip(self._asked, trials, strict=True)):
            loss, size, number = (trial.loss, trial.size, trial.number) if trial else (FAILED, FAILED, None)
            blueprints.individuals[place] = Individual(assembly.blueprint, loss, size, True, assembly.modules, number)
            for kind, index in dealt.items():  # a module is dealt at most once, so this is its mean over its uses
                module = species[kind].individuals[index].graph
                species[kind].individuals[index] = Individual(module, loss, size, True)

        first = self.generation * self.settings.population
        self._keep_best([trial for number, trial in enumerate(trials, first) if trial and trial.number == number])
        rng = np.random.default_rng([self._seed, _BREEDING, self.generation])
        for culture, population in zip(self._cultures, self._state.populations, strict=True):
            culture.evolve(population, rng)
        self._state.generation += 1
        self._asked = None

    def _keep_best(self, trials: Sequence[Trial]) -> None:
        state = self._state
        improved = any(not state.best or trial.loss < state.best[0].loss for trial in trials)
        state.stale_generations = 0 if improved else state.stale_generations + 1
        pool = sorted([*state.front, *trials], key=lambda each: each.loss)
        numbers = fronts([each.loss for each in pool], [each.size for each in pool])
        state.front = [each for each, number in zip(pool, numbers, strict=True) if number == 0]
        pool = [*state.best, *trials]
        order = (
            ranked([each.loss for each in pool], [each.size for each in pool], self.settings.ranking) if pool else []
        )
        state.best = [pool[index] for index in order[: self.settings.keep_best]]

    def to_json(self) -> bytes:
        return _STATE.dump_json(self._state)

    def restore(self, saved: bytes | str) -> Self:
        self._state = _STATE.validate_json(saved)
        return self
