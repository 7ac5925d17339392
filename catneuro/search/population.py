"""One population and its belief space: acceptance, distribution and influence."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic

import numpy as np

from catneuro.culture.distributor import Distributor
from catneuro.culture.errors import CultureError
from catneuro.culture.topology import neighbours
from catneuro.search.individual import Individual
from catneuro.search.ranking import Score, fitness, ranked
from catneuro.search.settings import CultureSettings
from catneuro.search.sources import (
    DOMAIN,
    NORMATIVE,
    Elite,
    Parents,
    Source,
    built_in_sources,
    distribution_rules,
    load_source,
)
from catneuro.search.space import Genes, Genome

# In a brood, one of the few best so far often stands in for the member itself.
_LEADERS = 5
_LEADERS_SHARE = 0.7

# The fields of a game's state that hold everyone's fitness at some earlier time.
_EARLIER_FITNESS = ("previous", "checkpoint")


@dataclass
class Population(Generic[Genome]):
    """All that changes from one generation to the next."""

    individuals: list[Individual[Genome]]
    sources: list[int]  # the knowledge source that holds each place
    memories: list[list[Individual[Genome]]]  # the belief space: a list for each source
    game: dict[str, Any]  # the distribution game's own state
    # The scores behind the game's earlier fitness. Ranks from different times cannot
    # be compared, so these are ranked again with the present ones.
    earlier_scores: dict[str, list[Score | None]] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)  # of its genes, when saved

    @property
    def norms(self) -> list[Genome]:
        """The best genomes so far."""
        return [each.genome for each in self.memories[NORMATIVE]]


def _sources_of(settings: CultureSettings, genes: Genes[Any]) -> dict[str, Source]:
    if settings.method != "cultural":
        elite = math.ceil(settings.accepted_share * settings.population)
        return {settings.method: Elite(elite)}
    extra = {name: load_source(name) for name in settings.extra_sources}
    return built_in_sources(genes) | extra


class Culture(Generic[Genome]):
    """The fixed rules by which one population evolves."""

    def __init__(self, settings: CultureSettings, genes: Genes[Genome]) -> None:
        self.genes = genes
        self.sources = _sources_of(settings, genes)
        self._settings = settings
        self._distributor = Distributor(
            settings.distribution,
            neighbours(settings.population, settings.topology),
            distribution_rules(len(settings.extra_sources), settings.majority_every),
        )

    def found(self, rng: np.random.Generator, anywhere: bool) -> Population[Genome]:
        """A new population, with an empty belief space."""
        genomes = self.genes.sample(self._settings.population, rng, anywhere)
        sources = self._distributor.sources % len(self.sources)
        return Population(
            individuals=[Individual(genome) for genome in genomes],
            sources=sources.tolist(),
            memories=[[] for _ in self.sources],
            game=self._distributor.state(),
        )

    def accept(
        self,
        population: Population[Genome],
        displaced: Sequence[Individual[Genome]] = (),
    ) -> None:
        """Renew everyone's fitness, and let the best inform the belief space.

        `displaced` are newly evaluated individuals whose place another has taken.
        """
        groups = [population.individuals, list(displaced), *population.memories]
        scores = [each.score for each in itertools.chain(*groups)]
        scores += itertools.chain(*population.earlier_scores.values())
        ranks = fitness(scores, self._settings.ranking)
        fitness_of = dict(zip(scores, ranks, strict=True))
        for group in groups:
            group[:] = [each.with_fitness(fitness_of[each.score]) for each in group]
        for name, earlier in population.earlier_scores.items():
            population.game[name] = [fitness_of[score] for score in earlier]

        accepted = self._best_share([*groups[0], *groups[1]])
        if accepted:
            pairs = zip(self.sources.values(), population.memories, strict=True)
            population.memories = [
                list(source.accept(memory, accepted)) for source, memory in pairs
            ]

    def _best_share(
        self, individuals: Sequence[Individual[Genome]]
    ) -> list[Individual[Genome]]:
        scored = [(each, each.score) for each in individuals if each.evaluated]
        sound = [(each, score) for each, score in scored if score is not None]
        order = ranked([score for _, score in sound], self._settings.ranking)
        count = math.ceil(self._settings.accepted_share * len(sound))
        return [sound[index][0] for index in order[:count]]

    def distribute(
        self, population: Population[Genome], rng: np.random.Generator
    ) -> None:
        """Play one round of the game that deals a source to each place."""
        if self._settings.method != "cultural":
            return
        individuals = population.individuals
        present = [each.fitness for each in individuals]
        self._distributor.restore(population.game)
        dealt = self._distributor.distribute(present, population.sources, rng)
        population.game = self._distributor.state()
        for name in _EARLIER_FITNESS:
            if population.game[name] == present:
                population.earlier_scores[name] = [each.score for each in individuals]

        population.sources = dealt.tolist()
        others = [number for number in range(len(self.sources)) if number != DOMAIN]
        for place, each in enumerate(individuals):
            if dealt[place] == DOMAIN and self.genes.is_full(each.genome):
                population.sources[place] = int(rng.choice(others))

    def breed(
        self,
        population: Population[Genome],
        places: Sequence[int],
        rng: np.random.Generator,
        brood: int = 1,
    ) -> list[list[Individual[Genome]]]:
        """`brood` offspring for each of these places, by the source that holds it."""
        broods: dict[int, list[Individual[Genome]]] = {place: [] for place in places}
        leaders = population.memories[NORMATIVE][:_LEADERS] if brood > 1 else []
        norms = population.norms
        for number, (name, source) in enumerate(self.sources.items()):
            held = [place for place in places if population.sources[place] == number]
            wanted = held * brood
            members = []
            for place in wanted:
                if leaders and rng.random() < _LEADERS_SHARE:
                    members.append(leaders[rng.integers(len(leaders))])
                else:
                    members.append(population.individuals[place])
            parents = self._parents(name, members, population.memories[number], rng)
            for place, pair in zip(wanted, parents, strict=True):
                broods[place].append(self._offspring(source, pair, norms, rng))
        return list(broods.values())

    def _parents(
        self,
        name: str,
        members: Sequence[Individual[Genome]],
        memory: Sequence[Individual[Genome]],
        rng: np.random.Generator,
    ) -> Sequence[Parents]:
        if not members or not memory:
            return [Parents(each, each) for each in members]
        parents = self.sources[name].influence(members, memory, rng)
        if len(parents) != len(members):
            raise CultureError(
                f"{name} gave parents for {len(parents)} individuals, not for"
                f" {len(members)}."
            )
        return parents

    def _offspring(
        self,
        source: Source,
        parents: Parents,
        norms: Sequence[Genome],
        rng: np.random.Generator,
    ) -> Individual[Genome]:
        changed, mate = parents
        if self._settings.method == "neat":
            # NEAT has no beliefs, so it draws a number near the genome's own.
            norms = [changed.genome, changed.genome]
        operation = self._operation(source, changed.genome, rng)
        genome = self.genes.vary(operation, changed.genome, mate.genome, norms, rng)
        parts = mate.parts | changed.parts
        return replace(changed, genome=genome, parts=parts, evaluated=False)

    def _operation(
        self, source: Source, genome: Genome, rng: np.random.Generator
    ) -> str:
        """Drawn by the source's odds, or evenly if it favours none that is possible."""
        possible = self.genes.operations(genome)
        favoured = [name for name in possible if name in source.operations]
        names = favoured or possible
        odds = np.array([source.operations.get(name, 1.0) for name in names])
        return names[rng.choice(len(names), p=odds / odds.sum())]
