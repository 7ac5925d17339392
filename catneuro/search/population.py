"""One population with its belief space: accept the best, update the beliefs, distribute, influence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catneuro.culture.distributor import Distributor
from catneuro.culture.errors import CultureError
from catneuro.culture.topology import neighbours
from catneuro.genome.graph import Counters
from catneuro.genome.operations import Breeder, Operation
from catneuro.search.individual import FAILED, Individual
from catneuro.search.ranking import ranked
from catneuro.search.settings import SearchSettings, Species
from catneuro.search.sources import DOMAIN, NORMATIVE, Parents, Source, distribution_rules


@dataclass
class Population:
    """All that changes from one generation to the next."""

    individuals: list[Individual]
    counters: Counters
    sources: list[int]  # the knowledge source that made each individual
    memories: list[list[Individual]]  # the belief space: one list for each source
    game: dict[str, Any]  # the distribution game's own state


class Culture:
    """The fixed rules by which one population evolves."""

    def __init__(self, settings: SearchSettings, species: Species, sources: Mapping[str, Source]) -> None:
        self._settings, self._species, self._sources = settings, species, sources
        rules = distribution_rules(len(settings.extra_sources), settings.majority_every)
        self._distributor = Distributor(
            settings.distribution, neighbours(settings.population, settings.topology), rules
        )

    def breeder(self, counters: Counters, rng: np.random.Generator) -> Breeder:
        return Breeder(self._settings.space, len(self._settings.modules), self._species.max_nodes, counters, rng)

    def found(self, individuals: list[Individual], counters: Counters) -> Population:
        memories: list[list[Individual]] = [[] for _ in self._sources]
        return Population(
            individuals, counters, self._distributor.sources.tolist(), memories, self._distributor.state()
        )

    def evolve(self, population: Population, rng: np.random.Generator) -> None:
        """Replace each evaluated individual with an offspring. A module that no blueprint used waits for its turn."""
        breeder = self.breeder(population.counters, rng)
        self._accept(population)
        dealt = self._distribute(population, breeder)
        norms = [each.graph for each in population.memories[NORMATIVE]]
        for number, (name, source) in enumerate(self._sources.items()):
            places = [place for place, each in enumerate(population.individuals) if each.evaluated]
            places = [place for place in places if dealt[place] == number]
            if not places:
                continue
            members, memory = [population.individuals[place] for place in places], population.memories[number]
            parents = source.influence(members, memory, rng) if memory else [Parents(each, each) for each in members]
            if len(parents) != len(members):
                raise CultureError(f"{name} gave parents for {len(parents)} individuals, not for {len(members)}.")
            for place, (changed, mate) in zip(places, parents, strict=True):
                operation = self._operation(source, breeder, changed)
                graph = breeder.apply(operation, changed.graph, mate.graph, norms)
                modules = mate.modules | changed.modules
                population.individuals[place] = replace(changed, graph=graph, modules=modules, evaluated=False)
        population.sources = dealt

    def _accept(self, population: Population) -> None:
        sound = [each for each in population.individuals if each.evaluated and each.loss < FAILED]
        if sound:
            order = ranked([each.loss for each in sound], [each.size for each in sound], self._settings.ranking)
            accepted = [sound[index] for index in order[: math.ceil(self._settings.accepted_share * len(sound))]]
            pairs = zip(self._sources.values(), population.memories, strict=True)
            population.memories = [list(source.accept(memory, accepted)) for source, memory in pairs]

    def _distribute(self, population: Population, breeder: Breeder) -> list[int]:
        """Domain only grows graphs, so a full graph that is dealt it gets another source at random."""
        self._distributor.restore(population.game)
        fitness = [each.fitness for each in population.individuals]
        dealt: Sequence[int] = self._distributor.distribute(fitness, population.sources, breeder.rng).tolist()
        population.game = self._distributor.state()
        others = [number for number in range(len(self._sources)) if number != DOMAIN]
        return [
            int(breeder.rng.choice(others)) if source == DOMAIN and breeder.is_full(each.graph) else source
            for source, each in zip(dealt, population.individuals, strict=True)
        ]

    def _operation(self, source: Source, breeder: Breeder, changed: Individual) -> Operation:
        usable = [each for each in self._species.operations if each != "add_node" or not breeder.is_full(changed.graph)]
        odds = {each: source.operations[each] for each in usable if each in source.operations}
        odds = odds or dict.fromkeys(usable or ["mutate_parameter"], 1.0)
        return list(odds)[breeder.rng.choice(len(odds), p=np.divide(list(odds.values()), sum(odds.values())))]
