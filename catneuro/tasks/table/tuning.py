"""Optuna tunes how the finalists of a search on a table are trained.

Every trial is a network that may be handed over.

Trials run in waves. Without a budget a wave has a fixed size, so the workers change
nothing.
"""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import TypeAdapter

from catneuro.genome.graph import Recipe
from catneuro.network.weights import packed, unpacked
from catneuro.runs.evolve import Trained
from catneuro.runs.pieces import Pieces
from catneuro.runs.progress import Report
from catneuro.runs.workers import worker_count
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.members import FinalistTrainer, Member, front_of, retuned
from catneuro.training.evaluator import learning_rate_of

Params = dict[str, Any]

_TRIAL_SHARE = 0.085  # of the budget, for one trial
_SOUND_EPOCHS = 10  # a trial may take longer than its share in order to have these
# so that for a tiny table it is counts, not timings, that set a trial's length
_LEAST_EPOCH_S = 0.001
_UNTIMED_ROWS = 1_500_000  # a trial's length, at most, without a budget
_UNTIMED_WAVE = 2
_DECAYS = (0.001, 0.5)
_DROPOUTS = (0.0, 0.4)
_PIECE = "tuning"
_OUTPUTS = "validation outputs"


@dataclass(frozen=True)
class Attempt:
    params: Params
    loss: float | None  # None if it diverged


_ATTEMPTS = TypeAdapter(list[Attempt])


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Tuning:
    """With a run folder, it goes on from the last wave that is saved there."""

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
        self.attempts: list[Attempt] = []
        # by attempt; only those that could still be handed over
        self.members: dict[int, Member] = {}
        if saved := pieces.note(_PIECE):
            self.attempts = _ATTEMPTS.validate_json(saved)
            for number, weights in unpacked(pieces.arrays(_PIECE)).items():
                attempt = self.attempts[number]
                outputs = weights.pop(_OUTPUTS)
                trained = replace(
                    self._candidate(attempt.params),
                    weights=weights,
                    loss=attempt.loss or 0.0,
                )
                self.members[number] = Member(
                    trained, attempt.params["epochs"], outputs
                )

    def _candidate(self, params: Params) -> Trained:
        finalist = self._finalists[params["finalist"]]
        rate = float(
            f"{learning_rate_of(finalist.assembly) * params['rate_factor']:.3g}"
        )
        assembly = retuned(
            finalist.assembly, rate, params["decay"], round(params["dropout"], 2)
        )
        return replace(
            finalist, assembly=assembly, network=self._trainer.task.lowering(assembly)
        )

    def _epoch_s(self, finalist: int) -> float:
        return self._trainer.epoch_s(self._finalists[finalist]) * len(
            self._trainer.splits
        )

    def _longest(self, finalist: int) -> int:
        if self._config.budget_s is None:
            affordable = _UNTIMED_ROWS / sum(
                len(split.train) for split in self._trainer.splits
            )
        else:
            affordable = (
                _TRIAL_SHARE
                * self._config.budget_s
                / max(
                    self._epoch_s(finalist), _LEAST_EPOCH_S * len(self._trainer.splits)
                )
            )
        return int(min(self._config.finalists.epochs, max(affordable, _SOUND_EPOCHS)))

    def _best_params(self) -> Params | None:
        sound = [each for each in self.attempts if each.loss is not None]
        return min(sound, key=lambda each: each.loss or 0).params if sound else None

    def _opening(self, number: int) -> Params | None:
        """First the best finalist at two lengths, then each other one with the better
        settings.

        After that, TPE.
        """
        finalist = max(0, number - 1)
        if finalist >= len(self._finalists):
            return None
        recipe = self._finalists[finalist].assembly.blueprint.recipe or Recipe()
        own: Params = {
            "finalist": finalist,
            "rate_factor": 1.0,
            "decay": float(np.clip(recipe.weight_decay, *_DECAYS)),
        }
        dropout = min(round(recipe.dropout * 20) / 20, _DROPOUTS[1])
        longest = self._longest(finalist)
        if finalist and (best := self._best_params()):
            return best | {"finalist": finalist}
        if number == 1:
            restraint = {"dropout": max(dropout, 0.05), "decay": max(own["decay"], 0.1)}
            return own | restraint | {"epochs": min(longest, 12 * self._shortest)}
        return own | {"epochs": min(longest, 3 * self._shortest), "dropout": dropout}

    def _ask(self, count: int) -> list[Params]:
        """The study is made anew from the attempts, so that they are all there is to
        save.
        """
        numbers = range(len(self.attempts), len(self.attempts) + count)
        asked = [params for params in map(self._opening, numbers) if params]
        if len(asked) == count:
            return asked
        lengths = [
            self._shortest,
            self._longest(0),
            *(each.params["epochs"] for each in self.attempts),
        ]
        space = {
            "finalist": CategoricalDistribution(range(len(self._finalists))),
            "epochs": IntDistribution(min(lengths), max(lengths), log=True),
            "rate_factor": FloatDistribution(0.3, 2.0, log=True),
            "decay": FloatDistribution(*_DECAYS, log=True),
            "dropout": FloatDistribution(*_DROPOUTS, step=0.05),
        }
        seed = int(
            np.random.default_rng([self._config.seed, len(self.attempts)]).integers(
                1 << 31
            )
        )
        with _quiet():
            study = optuna.create_study(
                sampler=optuna.samplers.TPESampler(n_startup_trials=2, seed=seed)
            )
            for each in self.attempts:
                loss = math.inf if each.loss is None else each.loss
                study.add_trial(
                    optuna.trial.create_trial(
                        params=each.params, distributions=space, value=loss
                    )
                )
            return asked + [study.ask(space).params for _ in range(count - len(asked))]

    def _run_wave(self, wave: Sequence[Params], deadline: float) -> None:
        def attempt(params: Params, number: int) -> Member | None:
            return self._trainer.train(
                self._candidate(params), params["epochs"], number, deadline
            )

        numbers = range(len(self.attempts), len(self.attempts) + len(wave))
        for params, number, member in zip(
            wave, numbers, self._pool.map(attempt, wave, numbers), strict=True
        ):
            self.attempts.append(
                Attempt(params, member.trained.loss if member else None)
            )
            self.members |= {number: member} if member else {}
        ranked = sorted(self.members.values(), key=lambda each: each.trained.loss)
        kept = set(
            map(id, ranked[: 2 * self._config.finalists.networks] + front_of(ranked))
        )
        self.members = {
            number: each for number, each in self.members.items() if id(each) in kept
        }
        arrays = {
            number: each.trained.weights | {_OUTPUTS: each.outputs}
            for number, each in self.members.items()
        }
        note = _ATTEMPTS.dump_json(self.attempts).decode()
        self._pieces.put(_PIECE, packed(arrays), note)

    def run(self, deadline: float, report: Report) -> None:
        """The last wave repeats the best settings with other random numbers, which
        makes a good ensemble.
        """
        trials = self._config.finalists.trials or 0
        began = time.monotonic()
        while (
            len(self.attempts) < trials and (left_s := deadline - time.monotonic()) > 0
        ):
            count = min(self._wave, trials - len(self.attempts))
            best = self._best_params()
            wave = [
                each | {"epochs": min(each["epochs"], self._longest(each["finalist"]))}
                for each in self._ask(count)
            ]
            if best:
                spare_s = left_s - self._seconds([best])
                if spare_s < -0.25 * left_s:
                    break
                if (
                    len(self.attempts) + count == trials
                    or self._seconds(wave) > spare_s
                ):
                    wave = [best] * count
            self._run_wave(wave, deadline)
            by_clock = (time.monotonic() - began) / (deadline - began)
            lowest = min(
                (each.trained.loss for each in self.members.values()), default=math.nan
            )
            report(
                max(by_clock, len(self.attempts) / trials),
                f"{len(self.attempts)} trials, best loss {lowest:.4f}",
            )

    def _seconds(self, wave: Sequence[Params]) -> float:
        return (
            max(each["epochs"] * self._epoch_s(each["finalist"]) for each in wave)
            if self._config.budget_s
            else 0.0
        )
