"""The best assemblies of a fighter's search: trained on the whole table, tuned in play,
and played off.

All are tuned a little and play the table's teacher and its snapshots. The leader then
gets the rest of the tuning.
"""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from catneuro.network.values import Weights
from catneuro.runs.evolve import Trained
from catneuro.runs.folder import Run
from catneuro.runs.progress import Report, progress
from catneuro.runs.workers import worker_count
from catneuro.tasks.fighter.config import FighterConfig
from catneuro.tasks.fighter.players import NetworkPlayer
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine, Trainer, TrainingPlan
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Model
from policy.budget import LearningBudget
from policy.exploiters import Exploiter
from policy.fine_tuning import FineTuner
from policy.networks import add_prefix, strip_prefix
from policy.table import PolicyTable

CHECKPOINT = "finalists.safetensors"

_FINAL_SEED = 1 << 40  # beyond every candidate's number

# Shares of the stage's time. The heats also take that share of the tuning's rows.
_TRAINING_SHARE = 0.2
_HEATS_SHARE = 0.2
_LAST_MATCH_SHARE = 0.02


@dataclass(frozen=True)
class Finalist:
    # with the weights that play; its loss is that of the distilled ones
    trained: Trained
    distilled: Weights  # as they were fitted to the table
    score: Score


class _Saved:
    """Named pieces of work, each with the share of it that is done.

    With a run folder, they outlive the process.
    """

    def __init__(self, run: Run | None) -> None:
        self._run = run
        self._arrays, self._texts = (run and run.load(CHECKPOINT)) or ({}, {})
        self._texts.pop("version", None)

    def done(self, name: str) -> float:
        return float(self._texts.get(name, 0))

    def __getitem__(self, name: str) -> Weights:
        return strip_prefix(name, self._arrays)

    def put(self, name: str, arrays: Weights, done: float = 1.0) -> None:
        others = {
            key: array
            for key, array in self._arrays.items()
            if not key.startswith(f"{name}:")
        }
        self._arrays = others | add_prefix(name, arrays)
        self._texts[name] = str(done)
        if self._run:
            self._run.save(CHECKPOINT, self._arrays, self._texts)
            self._run.note_time()


class Students:
    """Trains, tunes and scores the students of one table.

    With a run folder, it goes on from what is saved there.
    """

    def __init__(
        self,
        table: PolicyTable,
        config: FighterConfig,
        pool: Executor,
        run: Run | None = None,
    ) -> None:
        self._table = table
        self._config = config
        self._pool = pool
        self._saved = _Saved(run)
        self._rivals = [Model(file) for file in (*table.rivals, *table.threats)]
        self.tunable = bool(table.critic and config.finalists.tuning_rows)
        self.hardened = self.tunable and config.finalists.hardening_share > 0

    def trained_in_full(
        self, chosen: Sequence[Trained], task: Problem, engine: Engine, seconds: float
    ) -> list[Trained]:
        config = self._config
        settings = self._config.training
        score = Scorer(task, task.split.validation)
        waves = math.ceil(len(chosen) / worker_count(config.workers))

        def judged(candidate: Trained, weights: Weights) -> Trained:
            return replace(
                candidate,
                weights=weights,
                loss=score(engine.step(candidate.network, weights, task.loss)),
            )

        def train(candidate: Trained) -> Trained:
            rate = learning_rate_of(candidate.assembly)
            limit = None if seconds == math.inf else seconds / waves
            plan = TrainingPlan(
                config.finalists.epochs,
                rate,
                settings.batch_size,
                schedule=settings.schedule,
                seconds=limit,
            )
            step = engine.step(candidate.network, candidate.weights, task.loss)
            rng = np.random.default_rng([config.seed, _FINAL_SEED, candidate.number])
            trainer = Trainer(step, task.data, task.split.train, plan, rng, engine.stop)
            after = judged(
                candidate, trainer.run(score.rows if settings.early_stopping else None)
            )
            before = judged(candidate, candidate.weights)
            # it may have diverged, or had too little time
            return after if after.loss < before.loss else before

        for trained in self._pool.map(
            train,
            [each for each in chosen if not self._saved.done(f"full{each.number}")],
        ):
            self._saved.put(f"full{trained.number}", trained.weights)
        return [judged(each, self._saved[f"full{each.number}"]) for each in chosen]

    def _player(self, student: Trained) -> NetworkPlayer:
        return NetworkPlayer(
            self._table.matchup.layout, student.network, student.weights, "divergence"
        )

    def playing(self, student: Trained) -> NetworkPlayer:
        return self._player(student).sharpened(self._config.finalists.sharpening)

    def finalist(self, tuned: Trained, distilled: Weights) -> Finalist:
        """The rounds are shared among the rivals and played on both sides.

        All students meet the same chances.
        """
        matchup = self._table.matchup
        player = self.playing(tuned)
        rounds = 2 * math.ceil(self._config.finalists.rounds / len(self._rivals) / 2)
        matches = [
            Match((player, rival), (matchup.character, matchup.opponent), matchup.rules)
            for rival in self._rivals
        ]
        scores = self._pool.map(
            lambda match: match.score(rounds, self._config.seed).hp_differences, matches
        )
        return Finalist(
            replace(tuned, weights=player.weights()),
            distilled,
            Score(np.concatenate(list(scores))),
        )

    def tuned(
        self,
        student: Trained,
        share: float,
        deadline: float,
        report: Report,
        last: bool = False,
    ) -> Trained:
        """With a share of the tuning's rows or, if there is a deadline, until then.

        The last tuning may harden.
        """
        name = f"{'final' if last else 'heat'}{student.number}"
        if self.tunable and self._saved.done(name) < 1:
            fine_tuner = self._fine_tuner(student, last)
            if done := self._saved.done(name):
                fine_tuner.restore(self._saved[name])
            learning_budget = LearningBudget(
                share * self._config.finalists.tuning_rows, deadline, done
            )
            while (done := learning_budget.progress(fine_tuner.rows)) < 1:
                report(done, "")
                if fine_tuner.cycles and fine_tuner.at_checkpoint:
                    self._saved.put(name, fine_tuner.state(), done)
                fine_tuner.cycle(done, self._pool)
            weights = fine_tuner.student.weights()
            self._saved.put(
                name,
                weights
                if all(np.isfinite(a).all() for a in weights.values())
                else student.weights,
            )
        return replace(student, weights=self._saved[name] or student.weights)

    def _fine_tuner(self, student: Trained, last: bool) -> FineTuner:
        config = self._config
        settings = self._config.finalists
        new = NetworkPlayer.untrained
        partner = None
        if last and self.hardened:
            matchup = self._table.matchup
            share = settings.hardening_share
            partner = Exploiter(
                matchup, config.learn, new, share, settings.sharpening, config.seed
            )
        seed = config.seed, _FINAL_SEED, student.number, last
        return FineTuner(
            self._table, self._player(student), config.learn, new, seed, partner
        )


def _part(share: float, deadline: float) -> float:
    """The moment at which a share of the time that is left has gone."""
    return time.monotonic() + share * (deadline - time.monotonic())


def _within(report: Report, start: float, share: float, doing: str) -> Report:
    return lambda fraction, status="": report(start + share * fraction, doing)


def play_off(
    students: Students,
    chosen: Sequence[Trained],
    task: Problem,
    engine: Engine,
    deadline: float,
) -> list[Finalist]:
    """The finalists, by mean HP difference.

    A hardened leader stays first: the rivals do not show what it gained.
    """
    heat = _HEATS_SHARE / len(chosen)
    heats = []
    with progress("Finalists") as report:
        report(0, f"training {len(chosen)} on all {len(task.split.train):,} rows")
        seconds = (_TRAINING_SHARE if students.tunable else 1 - _HEATS_SHARE) * (
            deadline - time.monotonic()
        )
        for place, student in enumerate(
            students.trained_in_full(chosen, task, engine, seconds)
        ):
            in_heat = _within(
                report,
                _TRAINING_SHARE + place * heat,
                heat,
                f"tuning and playing number {place + 1}",
            )
            tuned = students.tuned(student, heat, _part(heat, deadline), in_heat)
            heats.append((tuned, students.finalist(tuned, student.weights)))
        heats.sort(key=lambda pair: -pair[1].score.mean_hp_difference)
        finalists = [each for _, each in heats]
        if students.tunable:
            done = _TRAINING_SHARE + _HEATS_SHARE
            in_final = _within(report, done, 1 - done, "tuning the leader")
            end = _part(1 - _LAST_MATCH_SHARE, deadline)
            tuned = students.tuned(
                heats[0][0], 1 - _HEATS_SHARE, end, in_final, last=True
            )
            finalists[0] = students.finalist(tuned, finalists[0].distilled)
    return (
        finalists
        if students.hardened
        else sorted(finalists, key=lambda each: -each.score.mean_hp_difference)
    )
