"""The Cultural Algorithm as an ask-and-tell loop over any space."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self

from catneuro.search.breeding import Breeding
from catneuro.search.errors import SearchError
from catneuro.search.individual import Individual
from catneuro.search.ranking import Score, ranked, undominated
from catneuro.search.settings import CultureSettings
from catneuro.search.space import Assembled, Genome, Space
from catneuro.search.state import Offspring, State, Trial, state_adapter


@dataclass(frozen=True)
class Candidate(Generic[Assembled]):
    """Something to evaluate."""

    number: int
    assembly: Assembled
    donor: int | None  # the earlier candidate whose training it may inherit
    source: str  # the knowledge source that made it


class Evolution(Generic[Genome, Assembled]):
    """Hands out candidates one at a time, and takes their scores in any order.

    Any number may be out at once. When those that were bred run out, more are bred
    from the results so far. The candidates depend only on the seed and on which
    results had been told at each breeding.

    Args:
        settings: The population, the game, the ranking and when to stop.
        space: What is searched among.
        seed: A whole number, 0 or more.
        steady: Breed one candidate at a time, so that each profits from every result
            before it. Otherwise a whole generation is bred at once.

    Example:
        ```python
        evolution = Evolution(CultureSettings(generations=10), space, seed=0)
        while not evolution.finished:
            candidate = evolution.ask()
            evolution.tell(candidate.number, Score((loss_of(candidate.assembly),)))
        winner = evolution.best[0].assembly
        ```
    """

    def __init__(
        self,
        settings: CultureSettings,
        space: Space[Genome, Assembled],
        seed: int,
        steady: bool = False,
    ) -> None:
        self.settings = settings
        self._space = space
        self._steady = steady
        self._breeding = Breeding(settings, space, seed)
        self._state: State[Genome, Assembled] = State(self._breeding.found())

    @property
    def source_names(self) -> list[str]:
        return list(self._breeding.cultures[0].sources)

    @property
    def generation(self) -> int:
        """How many generations' worth of candidates have been told or skipped."""
        answered = self._state.asked - len(self._state.outstanding)
        return answered // self.settings.population

    @property
    def finished(self) -> bool:
        """Whether the settings' generations or patience have run out."""
        stale_generations = self.generation - self._state.record_generations
        generations = self.settings.generations or math.inf
        patience = self.settings.patience or math.inf
        return self.generation >= generations or stale_generations >= patience

    @property
    def best(self) -> list[Trial[Assembled]]:
        """The best trials so far, in the order of the ranking.

        The first has the lowest loss of those within the limits.
        """
        trials = [*self._state.best, *self._new_trials()]
        order = ranked([each.score for each in trials], self.settings.ranking)
        return [trials[index] for index in order[: self.settings.keep_best]]

    @property
    def front(self) -> list[Trial[Assembled]]:
        """The trials so far that no other dominates, the lowest loss first."""
        trials = [*self._state.front, *self._new_trials()]
        scores = [each.score for each in trials]
        return [trials[index] for index in undominated(scores, len(self._state.front))]

    @property
    def outstanding(self) -> list[Candidate[Assembled]]:
        """The candidates that were asked for and have no result yet."""
        return [self._candidate(number) for number in self._state.outstanding]

    def donors(self) -> set[int]:
        """The candidates whose training may still be inherited, or is a result."""
        state = self._state
        main = state.populations[0]
        under_way = [*state.outstanding.values(), *state.results.values()]
        individuals = [each.individual for each in under_way]
        individuals += itertools.chain(main.individuals, *main.memories)
        inherited = {each.trial for each in individuals if each.trial is not None}
        return inherited | {trial.number for trial in (*self.best, *self.front)}

    def ask(self) -> Candidate[Assembled]:
        """The next candidate. They are numbered from 0."""
        self.breed()
        return self._hand_out(self._state.waiting.pop(0))

    def ask_generation(self) -> list[Candidate[Assembled]]:
        """As many candidates as the population has places."""
        return [self.ask() for _ in range(self.settings.population)]

    def propose(self, busy: Sequence[Genome], draw: int) -> Genome:
        """Breed a genome without handing it out, in a space without parts.

        It is for a caller that keeps the record of evaluations itself, and gives the
        search each finished one by `adopt` and `tell`.

        Args:
            busy: The genomes that are being evaluated. It keeps away from them.
            draw: Chooses the random numbers. Give another at each call.
        """
        state = self._state
        if not state.waiting:
            self._catch_up()
        place = (state.asked + len(busy)) % self.settings.population
        rows = [self._space.features(self._space.assemble(each, {})) for each in busy]
        state.waiting = self._breeding.bred(state, [place], rows, draw)
        return state.waiting[0].individual.genome

    def adopt(self, genome: Genome, source: str | None = None) -> Candidate[Assembled]:
        """Make a genome from elsewhere the next candidate, in a space without parts.

        Nothing is bred. So adopting and telling a list of finished evaluations is a
        cheap way to rebuild a search from them.
        """
        state = self._state
        if state.waiting:
            del state.waiting[0]
        else:
            self._catch_up()
        sources = state.populations[0].sources
        place = state.asked % self.settings.population
        if source is not None:
            sources[place] = self.source_names.index(source)
        return self._hand_out(Offspring(Individual(genome), sources[place]))

    def tell(
        self, number: int, score: Score | None, same_as: int | None = None
    ) -> None:
        """Take a candidate's result.

        Args:
            number: The candidate's number.
            score: None if it failed. A score that is not finite is a failure too.
            same_as: The candidate that was evaluated in its stead, if it is a repeat.
        """
        state = self._state
        if score is not None and not all(map(math.isfinite, score.key)):
            score = None
        if score and state.record and len(score.aims) != len(state.record.aims):
            raise SearchError(
                f"Earlier scores had {len(state.record.aims)} aims, but that of"
                f" candidate {number} has {len(score.aims)}."
            )
        offspring = self._take(number)
        trial = number if same_as is None else same_as
        individual = replace(
            offspring.individual,
            score=score,
            evaluated=True,
            trial=trial if score else None,
        )
        state.results[number] = replace(offspring, individual=individual)
        if score is not None:
            self._note_record(score, number // self.settings.population + 1)

    def skip(self, number: int) -> None:
        """Give up a candidate that was not evaluated. Nothing is learned from it."""
        self._take(number)

    def breed(self) -> None:
        """Breed the next candidates now, unless some are waiting. `ask` does this."""
        state = self._state
        if state.waiting:
            return
        self._catch_up()
        population = self.settings.population
        first = state.asked % population
        places = [first] if self._steady else range(first, population)
        state.waiting = self._breeding.offspring(state, places)

    def to_json(self) -> bytes:
        """The whole state, with the candidates that are outstanding."""
        pairs = zip(self._breeding.cultures, self._state.populations, strict=True)
        for culture, population in pairs:
            population.counters = culture.genes.state()
        adapter = state_adapter(self._space.genome_type, self._space.assembly_type)
        return adapter.dump_json(self._state)

    def restore(self, saved: bytes | str) -> Self:
        """Go on from `to_json` of a search that was made with the same arguments."""
        adapter = state_adapter(self._space.genome_type, self._space.assembly_type)
        self._state = adapter.validate_json(saved)
        pairs = zip(self._breeding.cultures, self._state.populations, strict=True)
        for culture, population in pairs:
            culture.genes.restore(population.counters)
        return self

    def _catch_up(self) -> None:
        """Absorb the results so far, and begin a generation if one is due."""
        state = self._state
        state.best = self.best
        state.front = self.front
        self._breeding.absorb(state)
        if state.asked and state.asked % self.settings.population == 0:
            self._breeding.begin_generation(state)

    def _note_record(self, score: Score, generations: int) -> None:
        """Only a lower violation or loss renews the patience; a tie does not."""
        state = self._state
        if state.record is not None:
            standing = (state.record.violation, state.record.aims[0])
            new = (score.violation, score.aims[0])
            if (standing, state.record_generations) <= (new, generations):
                return
        state.record = score
        state.record_generations = generations

    def _new_trials(self) -> list[Trial[Assembled]]:
        trials = []
        for number, result in sorted(self._state.results.items()):
            each = result.individual
            if each.score is not None and each.trial == number:
                assembly = self._space.assemble(each.genome, each.parts)
                trials.append(Trial(number, assembly, each.score))
        return trials

    def _hand_out(self, offspring: Offspring[Genome]) -> Candidate[Assembled]:
        number = self._state.asked
        self._state.outstanding[number] = offspring
        self._state.asked += 1
        return self._candidate(number)

    def _candidate(self, number: int) -> Candidate[Assembled]:
        offspring = self._state.outstanding[number]
        individual = offspring.individual
        assembly = self._space.assemble(individual.genome, individual.parts)
        source = self.source_names[offspring.source]
        return Candidate(number, assembly, individual.trial, source)

    def _take(self, number: int) -> Offspring[Genome]:
        if number in self._state.outstanding:
            return self._state.outstanding.pop(number)
        if 0 <= number < self._state.asked:
            raise SearchError(f"Candidate {number} already has a result.")
        raise SearchError(f"Candidate {number} has not been asked for.")
