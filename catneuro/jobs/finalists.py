"""The best assemblies of a fighter's search: trained on the whole table, tuned in play, and played off.

All are tuned a little and play the table's teacher and its snapshots. The leader then gets the rest of the tuning.
"""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from catneuro.genome.program import Weights
from catneuro.jobs.evolve import Trained
from catneuro.jobs.fighter_config import FighterConfig
from catneuro.jobs.players import ProgramPlayer
from catneuro.jobs.progress import Report, progress
from catneuro.jobs.workers import worker_count
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.task import Scorer, Task
from catneuro.training.trainer import Course, Engine, Trainer
from fightingice_bridge.arena import Player
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Model
from policy.allowance import Allowance
from policy.coaching import Coach, best_response
from policy.table import PolicyTable

_FINAL_SEED = 1 << 40  # beyond every candidate's number

# Shares of the stage's time. The heats also take that share of the tuning's rows.
_TRAINING_SHARE, _HEATS_SHARE, _LAST_MATCH_SHARE = 0.12, 0.25, 0.02


@dataclass(frozen=True)
class Finalist:
    trained: Trained  # with the weights that play; its loss is that of the distilled ones
    distilled: Weights  # as they were fitted to the table
    score: Score


def _train_in_full(
    chosen: Sequence[Trained], task: Task, config: FighterConfig, engine: Engine, pool: Executor, seconds: float
) -> list[Trained]:
    waves = math.ceil(len(chosen) / worker_count(config.workers))
    score, settings = Scorer(task, task.split.validation), config.training

    def train(candidate: Trained) -> Trained:
        rate, limit = learning_rate_of(candidate.assembly), None if seconds == math.inf else seconds / waves
        course = Course(config.finalists.epochs, rate, settings.batch_size, schedule=settings.schedule, seconds=limit)
        step = engine.step(candidate.program, candidate.weights, task.loss)
        before, rng = score(step), np.random.default_rng([config.seed, _FINAL_SEED, candidate.number])
        trainer = Trainer(step, task.data, task.split.train, course, rng, engine.stop)
        weights = trainer.run(score.rows if settings.early_stopping else None)
        loss = score(engine.step(candidate.program, weights, task.loss))
        # It keeps the weights that it came with if it has diverged, or had too little time to gain.
        return replace(candidate, weights=weights, loss=loss) if loss < before else replace(candidate, loss=before)

    return list(pool.map(train, chosen))


class Students:
    """Tunes and scores the students of one table."""

    def __init__(self, table: PolicyTable, config: FighterConfig, pool: Executor) -> None:
        self._table, self._config, self._pool = table, config, pool
        self._rivals, self._threats = ([Model(file) for file in files] for files in (table.rivals, table.threats))
        self.coach: Coach | None = None
        if table.critic and config.finalists.tuning_rows:
            self.coach = Coach(table, table.critic.network(ProgramPlayer.untrained), config.learn, pool)

    def player(self, student: Trained) -> ProgramPlayer:
        return ProgramPlayer(self._table.matchup.layout, student.program, student.weights, "divergence")

    def sharpened(self, student: Trained) -> Trained:
        return replace(student, weights=self.player(student).sharpened(self._config.finalists.sharpening).weights())

    def score(self, student: Trained) -> Score:
        """The rounds are shared among the rivals and played on both sides. All students meet the same chances."""
        matchup, player, rivals = self._table.matchup, self.player(student), self._rivals + self._threats
        rounds, characters = (
            2 * math.ceil(self._config.finalists.rounds / len(rivals) / 2),
            (matchup.character, matchup.opponent),
        )
        matches = [Match((player, rival), characters, matchup.rules) for rival in rivals]
        scores = self._pool.map(lambda match: match.score(rounds, self._config.seed).hp_differences, matches)
        return Score(np.concatenate(list(scores)))

    def tuned(self, student: Trained, share: float, deadline: float, report: Report, hardening: float = 0.0) -> Trained:
        """With a share of the tuning's rows or, if there is a deadline, until then. Some may go to hardening."""
        if self.coach is None:
            return student
        rows, threats = share * self._config.finalists.tuning_rows, list[Player](self._threats)
        rng = np.random.default_rng([self._config.seed, _FINAL_SEED, student.number, round(rows)])
        if hardening:
            target, allowance = (
                self.player(self.sharpened(student)),
                Allowance(hardening * rows, _part(hardening, deadline)),
            )
            learning = self._table.matchup, self._config.learn, ProgramPlayer.untrained, allowance, rng, self._pool
            threats.append(best_response(target, *learning, _within(report, 0, hardening))[0])
        allowance, on_progress = Allowance((1 - hardening) * rows, deadline), _within(report, hardening, 1 - hardening)
        weights = self.coach.tune(self.player(student), threats, allowance, rng, on_progress).weights()
        return (
            replace(student, weights=weights) if all(np.isfinite(each).all() for each in weights.values()) else student
        )


def _part(share: float, deadline: float) -> float:
    """The moment at which a share of the time that is left has gone."""
    return time.monotonic() + share * (deadline - time.monotonic())


def _within(report: Report, start: float, share: float, doing: str = "") -> Report:
    return lambda fraction, status="": report(start + share * fraction, doing)


def play_off(
    chosen: Sequence[Trained],
    task: Task,
    table: PolicyTable,
    config: FighterConfig,
    engine: Engine,
    pool: Executor,
    deadline: float,
) -> list[Finalist]:
    """The finalists, the winner first: that with the highest mean HP difference."""
    students, heat = Students(table, config, pool), _HEATS_SHARE / len(chosen)

    def finalist(tuned: Trained, distilled: Weights) -> Finalist:
        playing = students.sharpened(tuned)
        return Finalist(playing, distilled, students.score(playing))

    with progress("Finalists") as report:
        report(0, f"training {len(chosen)} on all {len(task.split.train):,} rows")
        seconds = (_TRAINING_SHARE if students.coach else 1 - _HEATS_SHARE) * (deadline - time.monotonic())
        heats = []
        for place, student in enumerate(_train_in_full(chosen, task, config, engine, pool, seconds)):
            in_heat = _within(report, _TRAINING_SHARE + place * heat, heat, f"tuning and playing number {place + 1}")
            tuned = students.tuned(student, heat, _part(heat, deadline), in_heat)
            heats.append((tuned, finalist(tuned, student.weights)))
        heats.sort(key=lambda pair: -pair[1].score.mean_hp_difference)
        finalists = [each for _, each in heats]
        if students.coach:
            done = _TRAINING_SHARE + _HEATS_SHARE
            in_final, end = _within(report, done, 1 - done, "tuning the leader"), _part(1 - _LAST_MATCH_SHARE, deadline)
            tuned = students.tuned(heats[0][0], 1 - _HEATS_SHARE, end, in_final, config.finalists.hardening_share)
            finalists[0] = finalist(tuned, finalists[0].distilled)
    return sorted(finalists, key=lambda each: -each.score.mean_hp_difference)
