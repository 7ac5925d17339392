"""Optuna tunes how the finalists of a search on a table are trained.

Every trial is a network that may be handed over. Trials run in waves. Without a budget
a wave has a fixed size, so the number of workers changes nothing.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import TypeAdapter

from catneuro.genome.graph import Recipe
from catneuro.network.values import Weights
from catneuro.network.weights import packed, unpacked
from catneuro.runs.evolve import Trained
from catneuro.runs.pieces import Pieces
from catneuro.runs.progress import Report
from catneuro.runs.workers import worker_count
from catneuro.tasks.table.choice import front_of
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.members import FinalistTrainer, Member
from catneuro.training.evaluator import learning_rate_of
from catneuro_base import clock

Params = dict[str, Any]

_TRIAL_SHARE = 0.085  # of the budget, for one trial
_SOUND_EPOCHS = 10  # a trial may take longer than its share in order to have these
# With this, counts rather than timings set the length of a trial on a tiny table.
_LEAST_EPOCH_S = 0.001
_UNTIMED_ROWS = 1_500_000  # the most that a trial trains on without a budget
_UNTIMED_WAVE = 2
# The last wave may need this much more than the time that is left, and hurries then.
_OVERDRAFT = 1.25
_RATE_FACTORS = (0.3, 2.0)
_DECAYS = (0.001, 0.5)
_DROPOUTS = (0.0, 0.4)
_DROPOUT_STEP = 0.05
# On fewer training rows networks soon overfit, so shorter and smaller ones are tried.
_FEW_ROWS = 2400
_SHRINKS = (1, 4, 16)
_PIECE = "tuning"
_IN_FOLD = " in fold "
_OUTPUTS = "validation outputs"


@dataclass(frozen=True)
class Attempt:
    """One trial. Its loss is None if it diverged."""

    params: Params
    loss: float | None


_ATTEMPTS = TypeAdapter(list[Attempt])


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _together(folds: Sequence[Weights]) -> Weights:
    """The arrays of all folds. Those of the first keep their keys."""
    later = {
        f"{key}{_IN_FOLD}{fold}": array
        for fold, weights in enumerate(folds[1:], 1)
        for key, array in weights.items()
    }
    return folds[0] | later


def _by_fold(arrays: Weights) -> list[Weights]:
    """The reverse of `_together`."""
    folds: dict[int, Weights] = {}
    for stored_key, array in arrays.items():
        key, _, fold = stored_key.partition(_IN_FOLD)
        folds.setdefault(int(fold or 0), {})[key] = array
    return [folds[fold] for fold in sorted(folds)]


class Tuning:
    """The trials of one search. With a run folder, it goes on from the last wave saved.

    Args:
        trainer: Trains a trial on every fold.
        finalists: The candidates to choose among, the best first.
        config: The settings, sized to the table.
        pool: The threads that train.
        pieces: Where each wave is saved.

    Attributes:
        attempts: Every trial so far.
        members: By the trial's number, the networks that could still be handed over.
    """

    def __init__(
        self,
        trainer: FinalistTrainer,
        finalists: Sequence[Trained],
        config: TableConfig,
        pool: Executor,
        pieces: Pieces,
    ) -> None:
        self._trainer = trainer
        self._finalists = finalists
        self._config = config
        self._pool = pool
        self._pieces = pieces
        self._wave = worker_count(config.workers) if config.budget_s else _UNTIMED_WAVE
        self._shortest = min(config.training.epochs, config.finalists.epochs)
        self._is_small = len(trainer.splits[0].train) < _FEW_ROWS
        self.attempts: list[Attempt] = []
        self.members: dict[int, Member] = {}
        self._restore()

    def _restore(self) -> None:
        saved = self._pieces.note(_PIECE)
        if not saved:
            return
        self.attempts = _ATTEMPTS.validate_json(saved)
        for number, arrays in unpacked(self._pieces.arrays(_PIECE)).items():
            params = self.attempts[number].params
            outputs = arrays.pop(_OUTPUTS)
            folds = _by_fold(arrays)
            trained = replace(self._candidate(params), weights=folds[0])
            member = Member(trained, params["epochs"], outputs, folds)
            if scored := self._trainer.scored(member):
                self.members[number] = scored

    def _save(self) -> None:
        arrays = {
            number: _together(each.folds) | {_OUTPUTS: each.outputs}
            for number, each in self.members.items()
        }
        note = _ATTEMPTS.dump_json(self.attempts).decode()
        self._pieces.put(_PIECE, packed(arrays), note)

    def results(self) -> list[Member]:
        """The members. They count as tuned if different settings were compared."""
        tried = {
            frozenset(({"shrink": 1} | each.params).items()) for each in self.attempts
        }
        tuned = len(tried) > 1
        return [replace(each, tuned=tuned) for _, each in sorted(self.members.items())]

    def _candidate(self, params: Params) -> Trained:
        """The finalist with those training settings."""
        finalist = self._finalists[params["finalist"]]
        rate = learning_rate_of(finalist.assembly) * params["rate_factor"]
        blueprint = finalist.assembly.blueprint
        recipe = replace(
            blueprint.recipe or Recipe(),
            weight_decay=params["decay"],
            dropout=round(params["dropout"], 2),
        )
        rounded_rate = float(f"{rate:.3g}")
        blueprint = replace(blueprint, learning_rate=rounded_rate, recipe=recipe)
        assembly = replace(finalist.assembly, blueprint=blueprint)
        lowering = self._trainer.problem.lowering
        network = lowering.shrunk(assembly, params.get("shrink", 1))
        return replace(finalist, assembly=assembly, network=network)

    def _epoch_s(self, finalist: int) -> float:
        """How long one pass over every fold takes."""
        one_fold_s = self._trainer.epoch_s(self._finalists[finalist])
        return one_fold_s * len(self._trainer.splits)

    def _longest(self, finalist: int) -> int:
        """The most epochs that a trial of that finalist may have."""
        splits = self._trainer.splits
        if self._config.budget_s is None:
            affordable = _UNTIMED_ROWS / sum(len(split.train) for split in splits)
        else:
            epoch_s = max(self._epoch_s(finalist), _LEAST_EPOCH_S * len(splits))
            affordable = _TRIAL_SHARE * self._config.budget_s / epoch_s
        return int(min(self._config.finalists.epochs, max(affordable, _SOUND_EPOCHS)))

    def _best_params(self) -> Params | None:
        sound = [each for each in self.attempts if each.loss is not None]
        if not sound:
            return None
        return min(sound, key=lambda each: each.loss or 0).params

    def _own_params(self) -> Params:
        """The settings with which the search trained the best finalist."""
        recipe = self._finalists[0].assembly.blueprint.recipe or Recipe()
        return {
            "finalist": 0,
            "rate_factor": 1.0,
            "decay": float(np.clip(recipe.weight_decay, *_DECAYS)),
            "dropout": min(round(recipe.dropout * 20) / 20, _DROPOUTS[1]),
            "epochs": self._shortest,
        }

    def _openings(self) -> list[Params]:
        """The settings of the first trials, after which TPE chooses.

        The best finalist is tried at several lengths. Then the best settings so far are
        tried on each other finalist, and with few rows on smaller networks too.
        """
        own = self._own_params()
        best = self._best_params() or own
        long = {"epochs": 3 * self._shortest}
        longer = {"epochs": 12 * self._shortest}
        others = [best | {"finalist": at} for at in range(1, len(self._finalists))]

        def restrained(params: Params) -> Params:
            """A longer training needs more regularisation."""
            decay = max(params["decay"], 0.1)
            dropout = max(params["dropout"], _DROPOUT_STEP)
            return params | {"decay": decay, "dropout": dropout}

        if not self._is_small:
            return [own | long, restrained(own) | longer, *others]
        return [
            own,
            own | {"epochs": self._fewest_epochs},
            restrained(own) | long,
            *(best | {"shrink": shrink} for shrink in _SHRINKS[1:]),
            *others,
        ]

    @property
    def _fewest_epochs(self) -> int:
        return max(1, self._shortest // 3) if self._is_small else self._shortest

    def _space(self) -> dict[str, BaseDistribution]:
        lengths = [each.params["epochs"] for each in self.attempts]
        lengths += [self._fewest_epochs, self._longest(0)]
        return {
            "finalist": CategoricalDistribution(range(len(self._finalists))),
            "epochs": IntDistribution(min(lengths), max(lengths), log=True),
            "rate_factor": FloatDistribution(*_RATE_FACTORS, log=True),
            "decay": FloatDistribution(*_DECAYS, log=True),
            "dropout": FloatDistribution(*_DROPOUTS, step=_DROPOUT_STEP),
            "shrink": CategoricalDistribution(_SHRINKS if self._is_small else (1,)),
        }

    def _suggested(self, count: int) -> list[Params]:
        """TPE's choices. Its study is made anew, so only the attempts need saving."""
        space = self._space()
        rng = np.random.default_rng([self._config.seed, len(self.attempts)])
        seed = int(rng.integers(1 << 31))
        with _quiet():
            sampler = optuna.samplers.TPESampler(n_startup_trials=2, seed=seed)
            study = optuna.create_study(sampler=sampler)
            for each in self.attempts:
                loss = math.inf if each.loss is None else each.loss
                trial = optuna.trial.create_trial(
                    params={"shrink": 1} | each.params, distributions=space, value=loss
                )
                study.add_trial(trial)
            return [study.ask(space).params for _ in range(count)]

    def _ask(self, count: int) -> list[Params]:
        wave = self._openings()[len(self.attempts) :][:count]
        if len(wave) < count:
            wave += self._suggested(count - len(wave))
        return [
            each | {"epochs": min(each["epochs"], self._longest(each["finalist"]))}
            for each in wave
        ]

    def _run_wave(self, wave: Sequence[Params], deadline: float) -> None:
        def attempt(params: Params, number: int) -> Member | None:
            candidate = self._candidate(params)
            return self._trainer.train(candidate, params["epochs"], number, deadline)

        numbers = range(len(self.attempts), len(self.attempts) + len(wave))
        members = self._pool.map(attempt, wave, numbers)
        for params, number, member in zip(wave, numbers, members, strict=True):
            self.attempts.append(Attempt(params, member.loss if member else None))
            if member:
                self.members[number] = member
        self._forget_the_worst()
        self._save()

    def _forget_the_worst(self) -> None:
        ranked = sorted(self.members.values(), key=lambda each: each.loss)
        best = ranked[: 2 * self._config.finalists.networks]
        kept = {id(each) for each in (*best, *front_of(ranked))}
        self.members = {
            number: each for number, each in self.members.items() if id(each) in kept
        }

    def _next_wave(self, left: int, left_s: float) -> list[Params]:
        """The next trials, given how many and how long are left. There may be none.

        The last wave repeats the best settings with other random numbers, which makes a
        good ensemble.
        """
        count = min(self._wave, left)
        best = self._best_params()
        wave = self._ask(count)
        if best is None:
            return wave
        repeat_s = self._seconds([best])
        if repeat_s > _OVERDRAFT * left_s:
            return []
        if count == left or self._seconds(wave) + repeat_s > left_s:
            return [best] * count
        return wave

    def _seconds(self, wave: Sequence[Params]) -> float:
        if self._config.budget_s is None:
            return 0.0
        return max(each["epochs"] * self._epoch_s(each["finalist"]) for each in wave)

    def run(self, deadline: float, report: Report) -> None:
        """Run waves until the trials or the time are used up."""
        trials = self._config.finalists.trials or 0
        began = clock.now()
        while len(self.attempts) < trials and clock.now() < deadline:
            left = trials - len(self.attempts)
            wave = self._next_wave(left, deadline - clock.now())
            if not wave:
                return
            self._run_wave(wave, deadline)
            by_clock = (clock.now() - began) / (deadline - began)
            by_count = len(self.attempts) / trials
            report(max(by_clock, by_count), f"{len(self.attempts)} of {trials} trials")
