"""The last stage of a fighter's search, which makes players of its best candidates.

Each is a student of the table's teacher. It is trained on the whole table, is tuned a
little in play, and meets the teacher and its snapshots in a heat. The leader of the
heats then gets the rest of the tuning.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from catneuro.network.values import Weights
from catneuro.runs.budget import Span
from catneuro.runs.evolve import Trained
from catneuro.runs.folder import Run
from catneuro.runs.pieces import Pieces
from catneuro.runs.progress import Report
from catneuro.runs.workers import worker_count
from catneuro.tasks.fighter.config import FighterConfig
from catneuro.tasks.fighter.players import NetworkPlayer
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine, Trainer, TrainingPlan
from fightingice_bridge.arena import Player
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Model
from policy.budget import LearningBudget
from policy.fine_tuning import FineTuner
from policy.table import PolicyTable

_WHOLE = "1.0"  # the note of a piece of work that is done
_FINAL_SEED = 1 << 40  # beyond every candidate's number

# Shares of the stage's time. The heats also take that share of the tuning's rows.
_TRAINING_SHARE = 0.2
_HEATS_SHARE = 0.2
_LAST_MATCH_SHARE = 0.02


@dataclass(frozen=True)
class Played:
    """A student that has played the table's rivals.

    Attributes:
        trained: It has the weights that play, and the loss of the distilled ones.
        distilled: The student as it was fitted to the table, before any tuning.
        was_tuned: Whether tuning in play changed its weights.
        score: Its rounds.
    """

    trained: Trained
    distilled: Trained
    was_tuned: bool
    score: Score


class Students:
    """Trains, tunes and scores the students of one table.

    Args:
        table: The policy table, with its teacher and the teacher's snapshots.
        config: The settings.
        pool: The threads.
        run: The folder to save progress in, and to go on from.

    Attributes:
        tunable: Whether the students can be tuned in play.

    Example:
        >>> students = Students(table, config, pool)
        >>> (student,) = students.trained_in_full([best], problem, Engine(), 10.0)
        >>> students.played(student, student).score.wins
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
        self._pieces = Pieces(run)
        self._rivals = [Model(file) for file in (*table.rivals, *table.threats)]
        self.tunable = config.finalists.tuning_rows > 0

    def trained_in_full(
        self,
        chosen: Sequence[Trained],
        problem: Problem,
        engine: Engine,
        seconds: float,
    ) -> list[Trained]:
        """Train on all the training rows, in that many seconds for them all."""
        config = self._config
        settings = self._config.training
        score = Scorer(problem, problem.split.validation)
        waves = math.ceil(len(chosen) / worker_count(config.workers))

        def judged(candidate: Trained, weights: Weights) -> Trained:
            loss = score(engine.step(candidate.network, weights, problem.loss))
            return replace(candidate, weights=weights, loss=loss)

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
            step = engine.step(candidate.network, candidate.weights, problem.loss)
            rng = np.random.default_rng([config.seed, _FINAL_SEED, candidate.number])
            trainer = Trainer(
                step, problem.data, problem.split.train, plan, rng, engine.stop
            )
            stop_by = score.rows if settings.early_stopping else None
            after = judged(candidate, trainer.run(stop_by))
            before = judged(candidate, candidate.weights)
            # The training may have diverged, or had too little time.
            return after if after.loss < before.loss else before

        pieces = self._pieces
        due = [each for each in chosen if not self._done(f"full{each.number}")]
        for trained in self._pool.map(train, due):
            pieces.put(f"full{trained.number}", trained.weights, _WHOLE)
        return [judged(each, pieces.arrays(f"full{each.number}")) for each in chosen]

    def _done(self, piece: str) -> float:
        """The share of a piece of work that is done, which is kept as its note."""
        return float(self._pieces.note(piece) or 0)

    def _player(self, student: Trained) -> NetworkPlayer:
        return NetworkPlayer(
            self._table.matchup.layout, student.network, student.weights, "divergence"
        )

    def playing(self, student: Trained) -> NetworkPlayer:
        """The student as it is handed over, which is sharpened."""
        return self._player(student).sharpened(self._config.finalists.sharpening)

    def score(self, player: Player) -> Score:
        """Play the rounds, shared among the rivals and on both sides.

        All students meet the same random numbers.
        """
        matchup = self._table.matchup
        rounds = 2 * math.ceil(self._config.finalists.rounds / len(self._rivals) / 2)

        def play(rival: Model) -> np.ndarray:
            characters = (matchup.character, rival.matchup.character)
            match = Match((player, rival), characters, matchup.rules)
            return match.score(rounds, self._config.seed).hp_differences

        return Score(np.concatenate(list(self._pool.map(play, self._rivals))))

    def played(self, tuned: Trained, distilled: Trained) -> Played:
        """The student as it is handed over, with its score."""
        player = self.playing(tuned)
        sharpened = replace(tuned, weights=player.weights())
        was_tuned = any(
            not np.array_equal(array, distilled.weights[name])
            for name, array in tuned.weights.items()
        )
        return Played(sharpened, distilled, was_tuned, self.score(player))

    def tuned(
        self,
        student: Trained,
        share: float,
        deadline: float,
        report: Report,
        last: bool = False,
    ) -> Trained:
        """Tune in play until the deadline, or without one on a share of the rows."""
        stage = "final" if last else "heat"
        piece = f"{stage}{student.number}"
        done = self._done(piece)
        if self.tunable and done < 1:
            fine_tuner = self._fine_tuner(student, last)
            if done:
                fine_tuner.restore(self._pieces.arrays(piece))
            rows = share * self._config.finalists.tuning_rows
            learning_budget = LearningBudget(rows, deadline, done)
            while (done := learning_budget.progress(fine_tuner.rows)) < 1:
                report(done, "")
                if fine_tuner.cycles:
                    self._pieces.put(piece, fine_tuner.state(), str(done))
                fine_tuner.cycle(done, self._pool)
            weights = fine_tuner.student.weights()
            if not all(np.isfinite(array).all() for array in weights.values()):
                weights = student.weights
            self._pieces.put(piece, weights, _WHOLE)
        return replace(student, weights=self._pieces.arrays(piece) or student.weights)

    def _fine_tuner(self, student: Trained, last: bool) -> FineTuner:
        config = self._config
        seed = (config.seed, _FINAL_SEED, student.number, last)
        return FineTuner(self._table, self._player(student), config.learn, seed)


def _within(report: Report, start: float, share: float, doing: str) -> Report:
    """A report for one step, which is that share of the whole from `start` on."""
    return lambda fraction, status="": report(start + share * fraction, doing)


def ranked_by_play(played: Sequence[Played]) -> list[Played]:
    """In the order of their mean HP differences, with the highest first."""
    return sorted(played, key=lambda each: -each.score.mean_hp_difference)


def play_off(
    students: Students,
    chosen: Sequence[Trained],
    problem: Problem,
    engine: Engine,
    deadline: float,
    report: Report,
) -> list[Played]:
    """Train, tune and play the chosen, and return them with the winner first."""
    report(0, f"training {len(chosen)} on all {len(problem.split.train):,} rows")
    training_share = _TRAINING_SHARE if students.tunable else 1 - _HEATS_SHARE
    seconds = training_share * Span.until(deadline).seconds
    distilled = students.trained_in_full(chosen, problem, engine, seconds)

    heat_share = _HEATS_SHARE / len(chosen)
    tuned = {}
    ranked = []
    for place, student in enumerate(distilled):
        start = _TRAINING_SHARE + place * heat_share
        doing = f"tuning and playing number {place + 1}"
        in_heat = _within(report, start, heat_share, doing)
        end = Span.until(deadline).at(heat_share)
        tuned[student.number] = students.tuned(student, heat_share, end, in_heat)
        ranked.append(students.played(tuned[student.number], student))
    ranked = ranked_by_play(ranked)

    if students.tunable:
        start = _TRAINING_SHARE + _HEATS_SHARE
        in_final = _within(report, start, 1 - start, "tuning the leader")
        end = Span.until(deadline).at(1 - _LAST_MATCH_SHARE)
        leader = tuned[ranked[0].trained.number]
        leader = students.tuned(leader, 1 - _HEATS_SHARE, end, in_final, last=True)
        ranked[0] = students.played(leader, ranked[0].distilled)
    return ranked_by_play(ranked)
