"""`CulturalSampler`: what Optuna calls, and the first trials of a study."""

import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState
from pydantic import BaseModel, NonNegativeInt

from catneuro.runs.config import validated
from catneuro.sampler.axes import parameter_at
from catneuro.sampler.study_search import StudySearch
from catneuro.search.settings import CultureSettings

_DEFAULT_SETTINGS = {"population": 8, "brood": 4}
_CENTRE = (0.45, 0.55)

# It is not a sampler's own, so that a sampler can be pickled.
_lock = threading.Lock()


class _Arguments(BaseModel):
    seed: NonNegativeInt
    n_startup_trials: NonNegativeInt
    settings: CultureSettings


class CulturalSampler(BaseSampler):
    """An Optuna sampler that runs CATNeuro's Cultural Algorithm.

    Knowledge sources propose parameters from the best trials so far, and a Gaussian
    process picks among them. It takes any distributions, conditional parameters,
    several objectives, constraints and pruning. All that it knows comes from the
    study's trials, so a study may be reloaded, or shared by threads and processes.

    Args:
        seed: The same seed and the same results give the same trials, when they run
            one at a time. Workers on one study may share a seed.
        n_startup_trials: Trials that are spread over the space before the search
            begins. The first lies near the middle of each range.
        constraints_func: Gives a finished trial's constraints, each of which is met at
            0 or less. Those set by `trial.set_constraint` need no function.
        settings: Any of `population`, `distribution`, `topology`, `brood` and the other
            settings of the Cultural Algorithm. `{"brood": 1}` is the published
            algorithm, which has no forecast.

    Example:
        >>> import optuna
        >>> def objective(trial):
        ...     return (trial.suggest_float("x", -10, 10) - 2) ** 2
        >>> study = optuna.create_study(sampler=CulturalSampler(seed=0))
        >>> study.optimize(objective, n_trials=20)
        >>> round(study.best_params["x"], 1)
        2.0
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int = 6,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        arguments = {
            "seed": np.random.SeedSequence().entropy if seed is None else seed,
            "n_startup_trials": n_startup_trials,
            "settings": {**_DEFAULT_SETTINGS, **(settings or {})},
        }
        self._arguments = validated(_Arguments, arguments, "CulturalSampler")
        self._constraints_func = constraints_func
        self._search: StudySearch | None = None
        self._study_name = ""
        self._followed_for = -1  # the trial for which the study was last read

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        with _lock:
            return self._follow(study, trial).layout.settled

    def sample_relative(
        self,
        study: Study,
        trial: FrozenTrial,
        search_space: dict[str, BaseDistribution],
    ) -> dict[str, Any]:
        with _lock:
            search = self._search_of(study)
            if search is None or self._followed_for != trial.number:
                search = self._follow(study, trial)
            if search.results >= max(self._arguments.n_startup_trials, 1):
                search.propose(trial.number, _held(search, trial, search_space))
        return {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        with _lock:
            search = self._search_of(study)
            choices = search.choices.get(trial.number, {}) if search else {}
        if param_name in choices:
            return choices[param_name].within(param_distribution)
        is_category = isinstance(param_distribution, CategoricalDistribution)
        position = self._blind_position(trial.number, param_name, is_category)
        return parameter_at(param_distribution, position)

    def after_trial(
        self,
        study: Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        if self._constraints_func is not None:
            _process_constraints_after_trial(
                self._constraints_func, study, trial, state
            )

    def _search_of(self, study: Study) -> StudySearch | None:
        return self._search if study.study_name == self._study_name else None

    def _follow(self, study: Study, trial: FrozenTrial) -> StudySearch:
        # Under Hyperband, `get_trials` would give only the trials of one bracket.
        trials = study._get_trials(deepcopy=False)
        search = self._search_of(study)
        if search is None or not search.has_followed(trials):
            arguments = self._arguments
            search = StudySearch(arguments.settings, study.directions, arguments.seed)
        # If Ctrl-C interrupts the search half way, the next call begins a new one.
        self._search = None
        search.follow(trials)
        self._search = search
        self._study_name = study.study_name
        self._followed_for = trial.number
        return search

    def _blind_position(self, number: int, name: str, is_category: bool) -> float:
        """The middle, then a Latin hypercube, and after the startup trials anywhere.

        It depends on no state, so workers need not know of each other.
        """
        parameter = [self._arguments.seed, zlib.crc32(name.encode(errors="replace"))]
        rng = np.random.default_rng([*parameter, 1 + number])
        strata = self._arguments.n_startup_trials - 1
        if number == 0 and not is_category:
            return rng.uniform(*_CENTRE)
        if 1 <= number <= strata:
            order = np.random.default_rng([*parameter, 0]).permutation(strata)
            return (order[number - 1] + rng.random()) / strata
        return rng.random()


def _held(
    search: StudySearch, trial: FrozenTrial, search_space: Mapping[str, Any]
) -> dict[str, Any]:
    """The parameters that are not the sampler's to choose.

    They were enqueued, or a wrapper such as `PartialFixedSampler` has taken them out of
    the search space. Those are expected to stay as they last were.
    """
    latest = search.latest_params()
    taken = {name: latest[name] for name in latest if name not in search_space}
    return taken | dict(trial.system_attrs.get("fixed_params", {}))
