"""Makes a search's next offspring, and feeds their results back to the populations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

import numpy as np

from catneuro.search.individual import Individual
from catneuro.search.population import Culture, Population
from catneuro.search.refining import refined
from catneuro.search.screening import (
    Observation,
    RankScreen,
    Screen,
    ValueScreen,
    fitting_steps,
    memorable,
    one_thread,
)
from catneuro.search.settings import CultureSettings
from catneuro.search.space import Assembled, Genome, NumericSpace, Space
from catneuro.search.state import Offspring, State

# Each purpose has random numbers of its own.
_FOUNDING, _DEALING, _BREEDING, _DISTRIBUTING, _SCREENING = range(5)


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
                state.unfitted += 1
        if state.results:
            scores = [each.score for each in state.observations]
            kept = memorable(scores, self._settings.ranking)
            state.observations = [state.observations[index] for index in kept]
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
        if state.asked < self._settings.population or self._settings.method == "random":
            founders = [[main.individuals[place]] for place in places]
            dealing = self._rng(_DEALING, state.asked)
            broods = self._with_parts(state, places, founders, dealing)
            return self._settle(state, places, [brood[0] for brood in broods])
        busy = [each.features for each in state.outstanding.values() if each.features]
        return self.bred(state, places, busy, state.asked)

    def bred(
        self,
        state: State[Genome, Assembled],
        places: Sequence[int],
        busy: Sequence[list[float]],
        draw: int,
    ) -> list[Offspring[Genome]]:
        """Breed for these places, with the random numbers of number `draw`.

        `busy` are the features of the candidates that are being evaluated.
        """
        rng = self._rng(_BREEDING, draw)
        dealing = self._rng(_DEALING, draw)
        main = state.populations[0]
        if not (state.observations and self._screens):
            singles = self.cultures[0].breed(main, places, rng)
            broods = self._with_parts(state, places, singles, dealing)
            return self._settle(state, places, [brood[0] for brood in broods])
        broods = self._with_parts(
            state, places, self._nudged_broods(main, places, rng), dealing
        )
        with one_thread():
            chosen = self._screened(state, broods, busy, self._rng(_SCREENING, draw))
        return self._settle(state, places, chosen)

    @staticmethod
    def _settle(
        state: State[Genome, Assembled],
        places: Sequence[int],
        chosen: list[Offspring[Genome]],
    ) -> list[Offspring[Genome]]:
        for place, each in zip(places, chosen, strict=True):
            state.populations[0].individuals[place] = each.individual
        return chosen

    def _nudged_broods(
        self,
        main: Population[Genome],
        places: Sequence[int],
        rng: np.random.Generator,
    ) -> list[list[Individual[Genome]]]:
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
        rng: np.random.Generator,
    ) -> list[list[Offspring[Genome]]]:
        """Give each individual a part of each species that it uses.

        New parts come from shuffled decks, which hold each part once for every
        offspring in a brood. So without broods no part is dealt twice.
        """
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
        busy: Sequence[list[float]],
        rng: np.random.Generator,
    ) -> list[Offspring[Genome]]:
        """The most promising of each brood, given those that were chosen before."""
        rows = np.array([self._rows(brood) for brood in broods], float)
        screen = self._screen(state, np.concatenate(rows), rng)
        for features in busy:
            screen.reserve(np.array(features, float))
        chosen = []
        for brood, brood_rows in zip(broods, rows, strict=True):
            if isinstance(self._space, NumericSpace):
                best = refined(brood, state.front, self._space, screen, rng)
            else:
                index = int(screen.merit(brood_rows).argmax())
                best = replace(brood[index], features=brood_rows[index].tolist())
            chosen.append(best)
            if len(chosen) < len(broods):
                screen.reserve(np.array(best.features))
        return chosen

    def _screen(
        self,
        state: State[Genome, Assembled],
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> Screen:
        steps = fitting_steps(len(state.observations), state.unfitted)
        if steps:
            state.unfitted = 0
        known = (state.observations, state.fits, steps)
        front = [trial.score for trial in state.front]
        if isinstance(self._space, NumericSpace) and front and front[0].measured:
            return ValueScreen(*known, front, self._space.dimensions, rng)
        return RankScreen(*known, self._settings.ranking, rows)

    def _rows(self, brood: Sequence[Offspring[Genome]]) -> np.ndarray:
        if isinstance(self._space, NumericSpace):
            return self._space.rows([each.individual.genome for each in brood])
        return np.array([self._features(each.individual) for each in brood])

    def _features(self, individual: Individual[Genome]) -> list[float]:
        assembly = self._space.assemble(individual.genome, individual.parts)
        return self._space.features(assembly)
