"""One population with its belief space: accept the best, update the beliefs,
distribute, influence.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catneuro.culture.distributor import Distributor
from catneuro.culture.errors import CultureError
from catneuro.culture.topology import neighbours
from catneuro.genome.breeder import Breeder, Operation
from catneuro.genome.graph import Counters, Graph
from catneuro.genome.variation import varied
from catneuro.search.individual import FAILED, Individual
from catneuro.search.ranking import ranked
from catneuro.search.settings import SearchSettings, Species
from catneuro.search.sources import (
    DOMAIN,
    NORMATIVE,
    Parents,
    Source,
    distribution_rules,
)

# in a brood, the best so far stand in that often for the member itself
_LEADERS = 5
_LEADERS_SHARE = 0.7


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

    def __init__(
        self, settings: SearchSettings, species: Species, sources: Mapping[str, Source]
    ) -> None:
        self._settings = settings
        self._species = species
        self._sources = sources
        rules = distribution_rules(len(settings.extra_sources), settings.majority_every)
        self._distributor = Distributor(
            settings.distribution,
            neighbours(settings.population, settings.topology),
            rules,
        )

    def breeder(self, counters: Counters, rng: np.random.Generator) -> Breeder:
        return Breeder(
            self._settings.space,
            len(self._settings.modules),
            self._species.max_nodes,
            counters,
            rng,
        )

    def found(self, individuals: list[Individual], counters: Counters) -> Population:
        memories: list[list[Individual]] = [[] for _ in self._sources]
        sources = self._distributor.sources % len(self._sources)
        return Population(
            individuals, counters, sources.tolist(), memories, self._distributor.state()
        )

    def evolve(
        self, population: Population, rng: np.random.Generator, brood: int = 1
    ) -> list[list[Individual]]:
        """`brood` offspring for the place of each evaluated individual.

        A module that no blueprint used waits.
        """
        breeder = self.breeder(population.counters, rng)
        self._accept(population)
        if self._settings.method == "cultural":
            population.sources = self._distribute(population, breeder)
        broods = [[] if each.evaluated else [each] for each in population.individuals]
        best = population.memories[NORMATIVE]
        norms = [each.graph for each in best]
        leaders = best[:_LEADERS] if brood > 1 else []
        for number, (name, source) in enumerate(self._sources.items()):
            places = [
                place
                for place, each in enumerate(population.individuals)
                if each.evaluated
            ]
            places = [
                place for place in places if population.sources[place] == number
            ] * brood
            if not places:
                continue
            members = [
                (
                    leaders[rng.integers(len(leaders))]
                    if leaders and rng.random() < _LEADERS_SHARE
                    else population.individuals[place]
                )
                for place in places
            ]
            memory = population.memories[number]
            parents = (
                source.influence(members, memory, rng)
                if memory
                else [Parents(each, each) for each in members]
            )
            if len(parents) != len(members):
                raise CultureError(
                    f"{name} gave parents for {len(parents)} individuals, not for"
                    f" {len(members)}."
                )
            for place, pair in zip(places, parents, strict=True):
                broods[place].append(
                    self._offspring(source, Parents(*pair), breeder, norms, brood > 1)
                )
        return broods

    def _offspring(
        self,
        source: Source,
        parents: Parents,
        breeder: Breeder,
        norms: list[Graph],
        screened: bool,
    ) -> Individual:
        changed, mate = parents
        # it has no beliefs, and draws a number near the graph's own
        if self._settings.method == "neat":
            norms = [changed.graph] * 2
        graph = breeder.apply(
            self._operation(source, breeder, changed), changed.graph, mate.graph, norms
        )
        child = replace(
            changed,
            graph=graph,
            modules=mate.modules | changed.modules,
            evaluated=False,
        )
        if not screened or "mutate_parameter" not in self._species.operations:
            return child
        modules = enumerate(self._settings.modules)
        return varied(
            child,
            breeder,
            norms,
            [kind for kind, each in modules if "mutate_parameter" in each.operations],
        )

    def _accept(self, population: Population) -> None:
        sound = [
            each
            for each in population.individuals
            if each.evaluated and each.loss < FAILED
        ]
        if sound:
            order = ranked(
                [each.loss for each in sound],
                [each.size for each in sound],
                self._settings.ranking,
            )
            accepted = [
                sound[index]
                for index in order[
                    : math.ceil(self._settings.accepted_share * len(sound))
                ]
            ]
            pairs = zip(self._sources.values(), population.memories, strict=True)
            population.memories = [
                list(source.accept(memory, accepted)) for source, memory in pairs
            ]

    def _distribute(self, population: Population, breeder: Breeder) -> list[int]:
        """Domain only grows graphs, so a full graph that is dealt it gets another
        source at random.
        """
        self._distributor.restore(population.game)
        fitness = [each.fitness for each in population.individuals]
        dealt: Sequence[int] = self._distributor.distribute(
            fitness, population.sources, breeder.rng
        ).tolist()
        population.game = self._distributor.state()
        others = [number for number in range(len(self._sources)) if number != DOMAIN]
        return [
            (
                int(breeder.rng.choice(others))
                if source == DOMAIN and breeder.is_full(each.graph)
                else source
            )
            for source, each in zip(dealt, population.individuals, strict=True)
        ]

    def _operation(
        self, source: Source, breeder: Breeder, changed: Individual
    ) -> Operation:
        usable = [
            each
            for each in self._species.operations
            if each != "add_node" or not breeder.is_full(changed.graph)
        ]
        odds = {
            each: source.operations[each]
            for each in usable
            if each in source.operations
        }
        odds = odds or dict.fromkeys(usable or ["mutate_parameter"], 1.0)
        return list(odds)[
            breeder.rng.choice(
                len(odds), p=np.divide(list(odds.values()), sum(odds.values()))
            )
        ]
