"""Makes a search's next offspring, and feeds their results back to the populations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

import numpy as np

from catneuro.search.individual import Individual
from catneuro.search.population import Culture, Population
from catneuro.search.screening import Observation, most_promising, remembered
from catneuro.search.settings import CultureSettings
from catneuro.search.space import Assembled, Genome, Space
from catneuro.search.state import Offspring, State

# Each purpose has random numbers of its own.
_FOUNDING, _DEALING, _BREEDING, _DISTRIBUTING = range(4)


def _is_better(first: Individual[Genome], second: Individual[Genome]) -> bool:
    if first.score is None or second.score is None:
        return first.score is not None
    return first.score.key < second.score.key


class Breeding(Generic[Genome, Assembled]):
    """The co-evolution of a main population with one for each species of parts.

    Its random numbers depend only on the seed and on how many candidates have been
    asked for, so no generator needs saving (Waris 9.3).
    """

    def __init__(
        self, settings: CultureSettings, space: Space[Genome, Assembled], seed: int
    ) -> None:
        self._settings = settings
        self._space = space
        self._seed = seed
        self._screens = settings.method == "cultural" and settings.brood > 1
        self.cultures = [Culture(settings, each) for each in (space, *space.species)]

    def _rng(self, purpose: int, asked: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, purpose, asked])

    def found(self, asked: int = 0) -> list[Population[Genome]]:
        """New populations. Only random search founds any after the first."""
        rng = self._rng(_FOUNDING, asked)
        return [culture.found(rng, anywhere=asked > 0) for culture in self.cultures]

    def absorb(self, state: State[Genome, Assembled]) -> None:
        """Give the results to the populations, the belief space and the forecast."""
        if self._settings.method == "random":
            state.results = {}
            return
        main, *species = state.populations
        latest: dict[int, Individual[Genome]] = {}
        displaced = []
        for number, result in sorted(state.results.items()):
            individual = result.individual
            place = number % self._settings.population
            if place in latest:
                displaced.append(latest[place])
            latest[place] = individual
            main.individuals[place] = individual
            for kind, index in result.dealt.items():
                # A part that was tried several times keeps its best score.
                tried = Individual(individual.parts[kind], individual.score, True)
                present = species[kind].individuals[index]
                if not present.evaluated or _is_better(tried, present):
                    species[kind].individuals[index] = tried
            is_repeat = individual.trial not in (number, None)
            if self._screens and not is_repeat:
                features = result.features or self._features(individual)
                state.observations.append(Observation(features, individual.score))
        if state.results:
            state.observations = remembered(state.observations, self._settings.ranking)
            self.cultures[0].accept(main, displaced)
        state.results = {}

    def begin_generation(self, state: State[Genome, Assembled]) -> None:
        """Deal the sources anew, and replace the parts that have been tried."""
        if self._settings.method == "random":
            state.populations = self.found(state.asked)
            return
        rng = self._rng(_DISTRIBUTING, state.asked)
        self.cultures[0].distribute(state.populations[0], rng)
        species = zip(self.cultures[1:], state.populations[1:], strict=True)
        for culture, population in species:
            culture.accept(population)
            culture.distribute(population, rng)
            parts = population.individuals
            tried = [place for place, each in enumerate(parts) if each.evaluated]
            broods = culture.breed(population, tried, rng)
            for place, (offspring,) in zip(tried, broods, strict=True):
                parts[place] = offspring

    def offspring(
        self, state: State[Genome, Assembled], places: Sequence[int]
    ) -> list[Offspring[Genome]]:
        """Put a new individual, with its parts, in each of these places."""
        main = state.populations[0]
        broods = self._with_parts(state, places, self._broods(state, places))
        if state.observations and self._screens:
            chosen = self._screened(state, broods)
        else:
            chosen = [brood[0] for brood in broods]
        for place, each in zip(places, chosen, strict=True):
            main.individuals[place] = each.individual
        return chosen

    def _broods(
        self, state: State[Genome, Assembled], places: Sequence[int]
    ) -> list[list[Individual[Genome]]]:
        main = state.populations[0]
        if state.asked < self._settings.population or self._settings.method == "random":
            return [[main.individuals[place]] for place in places]
        rng = self._rng(_BREEDING, state.asked)
        if not (state.observations and self._screens):
            return self.cultures[0].breed(main, places, rng)
        broods = self.cultures[0].breed(main, places, rng, self._settings.brood)
        norms = main.norms
        for brood in broods:
            for index, each in enumerate(brood):
                genome, parts = self._space.nudge(each.genome, each.parts, norms, rng)
                brood[index] = replace(each, genome=genome, parts=parts)
        return broods

    def _with_parts(
        self,
        state: State[Genome, Assembled],
        places: Sequence[int],
        broods: Sequence[Sequence[Individual[Genome]]],
    ) -> list[list[Offspring[Genome]]]:
        """Give each individual a part of each species that it uses.

        New parts come from shuffled decks, which hold each part once for every
        offspring in a brood. So without broods no part is dealt twice.
        """
        rng = self._rng(_DEALING, state.asked)
        main, *species = state.populations
        copies = len(broods[0])
        cards = copies * self._settings.population
        decks = [iter(rng.permutation(cards) // copies) for _ in species]

        def deal(individual: Individual[Genome], source: int) -> Offspring[Genome]:
            parts = {}
            dealt = {}
            for kind in self._space.species_used(individual.genome):
                if kind in individual.parts and self._space.keeps_part(rng):
                    parts[kind] = individual.parts[kind]
                else:
                    dealt[kind] = int(next(decks[kind]))
                    parts[kind] = species[kind].individuals[dealt[kind]].genome
            return Offspring(replace(individual, parts=parts), source, dealt)

        return [
            [deal(each, main.sources[place]) for each in brood]
            for place, brood in zip(places, broods, strict=True)
        ]

    def _screened(
        self,
        state: State[Genome, Assembled],
        broods: Sequence[Sequence[Offspring[Genome]]],
    ) -> list[Offspring[Genome]]:
        rows = [[self._features(each.individual) for each in brood] for brood in broods]
        outstanding = [each.features or [] for each in state.outstanding.values()]
        indices = most_promising(
            rows, state.observations, self._settings.ranking, outstanding
        )
        return [
            replace(brood[index], features=features[index])
            for brood, features, index in zip(broods, rows, indices, strict=True)
        ]

    def _features(self, individual: Individual[Genome]) -> list[float]:
        assembly = self._space.assemble(individual.genome, individual.parts)
        return self._space.features(assembly)
