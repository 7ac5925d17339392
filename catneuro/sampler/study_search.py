"""A search that follows a study. The study's trials are its only record."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from catneuro.sampler.axes import are_equal, parameter_at, position_of
from catneuro.sampler.layout import Layout
from catneuro.sampler.space import ParameterSpace, Point
from catneuro.search.evolution import Evolution
from catneuro.search.ranking import undominated
from catneuro.search.screening import memorable
from catneuro.search.settings import CultureSettings

_CONDITION_TRIALS = 500  # the newest, from which conditions are learned
_MOST_BUSY = 64  # killed workers leave trials that run for ever


class Choice(NamedTuple):
    """The value that the search chose on one parameter's axis."""

    axis: BaseDistribution
    value: float

    def within(self, distribution: BaseDistribution) -> Any:
        """The parameter. In another range it takes the same position."""
        if are_equal(distribution, self.axis):
            return distribution.to_external_repr(self.value)
        return parameter_at(distribution, position_of(self.axis, self.value))


class StudySearch:
    """Gives a study's finished trials to an `Evolution`, and asks it for parameters.

    Parameters appear as the objective asks for them. Whenever one appears or changes
    its range, the evolution is rebuilt from the best and the newest trials.

    Args:
        settings: Those of the Cultural Algorithm.
        directions: The study's.
        seed: A whole number, 0 or more.
    """

    def __init__(
        self, settings: CultureSettings, directions: Sequence[StudyDirection], seed: int
    ) -> None:
        if len(directions) > 1:
            settings = settings.model_copy(update={"ranking": "pareto"})
        self._settings = settings
        self._seed = seed
        self.layout = Layout(directions)
        self._finished: dict[int, FrozenTrial] = {}
        self._running: list[FrozenTrial] = []
        self._completed: deque[Point] = deque(maxlen=_CONDITION_TRIALS)
        self.results = 0
        """How many trials have a score."""
        self.choices: dict[int, dict[str, Choice]] = {}
        """What it has proposed for each trial that is not finished."""

    def has_followed(self, trials: Sequence[FrozenTrial]) -> bool:
        """Whether all of a study's trials go on from those that it has taken in."""
        if not self._finished:
            return True
        last = next(reversed(self._finished.values()))
        return (
            last.number < len(trials)
            and trials[last.number].datetime_complete == last.datetime_complete
        )

    def follow(self, trials: Sequence[FrozenTrial]) -> None:
        """Take in those of a study's trials that have finished since the last call."""
        unknown = [each for each in trials if each.number not in self._finished]
        self._running = [each for each in unknown if each.state == TrialState.RUNNING]
        new = [each for each in unknown if each.state.is_finished()]
        is_stale = False
        for trial in new:
            self._finished[trial.number] = trial
            self.choices.pop(trial.number, None)
            self.results += trial.state != TrialState.FAIL
            is_stale |= self.layout.extend(trial)
        if not (new and self.layout.axes):
            return
        if is_stale:
            self._rebuild()
        else:
            self._learn_conditions(new)
            self._tell(new)

    def propose(self, number: int, held: Mapping[str, Any]) -> None:
        """Make the `choices` of this trial, around the parameters that are `held`."""
        axes = self.layout.axes
        if not axes:
            return
        self._space.held = self.layout.genome(held, self.layout.settled)
        others = [
            self._expected(each) for each in self._running if each.number != number
        ]
        busy = [genome for genome in others if not np.isnan(genome).all()]
        genome = self._evolution.propose(busy[-_MOST_BUSY:], number)
        self.choices[number] = {
            name: Choice(axis, value)
            for (name, axis), value in zip(axes.items(), genome.tolist(), strict=True)
            if not math.isnan(value)
        }

    def latest_params(self) -> dict[str, Any]:
        """The parameters of the trial that finished last."""
        return next(reversed(self._finished.values())).params

    def _rebuild(self) -> None:
        self._space = ParameterSpace(list(self.layout.axes.values()))
        self._evolution = Evolution(
            self._settings, self._space, self._seed, steady=True
        )
        trials = list(self._finished.values())
        self._completed.clear()
        self._learn_conditions(trials[-_CONDITION_TRIALS:])
        scores = [self.layout.score(each) for each in trials]
        kept = set(memorable(scores, self._settings.ranking))
        sound = {index: score for index, score in enumerate(scores) if score}
        indices = list(sound)
        kept |= {indices[place] for place in undominated(list(sound.values()))}
        self._tell([trials[index] for index in sorted(kept)])

    def _learn_conditions(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            if trial.state == TrialState.COMPLETE:
                self._completed.append(self._genome(trial))
        if self._completed:
            self._space.learn_conditions(np.array(self._completed))

    def _tell(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            genome = self._genome(trial)
            if not np.isnan(genome).all():
                candidate = self._evolution.adopt(genome)
                self._evolution.tell(candidate.number, self.layout.score(trial))

    def _genome(self, trial: FrozenTrial) -> Point:
        return self.layout.genome(trial.params, trial.distributions)

    def _expected(self, running: FrozenTrial) -> Point:
        """What a running trial has asked for so far, and what it is going to get."""
        genome = self._genome(running)
        choices = self.choices.get(running.number, {})
        for column, (name, axis) in enumerate(self.layout.axes.items()):
            is_due = name in choices and math.isnan(genome[column])
            if is_due and are_equal(choices[name].axis, axis):
                genome[column] = choices[name].value
        return genome
