"""The best assemblies of a fighter's search: trained on the whole table, then played against its teacher."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from catneuro.jobs.evolve import Trained
from catneuro.jobs.fighter_config import FighterConfig
from catneuro.jobs.players import ProgramPlayer
from catneuro.jobs.progress import progress
from catneuro.jobs.workers import worker_count
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.task import Scorer, Task
from catneuro.training.trainer import Course, Engine, Trainer
from fightingice_bridge.arena import Player
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Matchup, Model
from policy.table import PolicyTable

_FINAL_SEED = 1 << 40  # beyond every candidate's number
_TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Finalist:
    trained: Trained
    score: Score


def score_against(
    player: Player, rivals: Sequence[Player], matchup: Matchup, rounds: int, seed: int, pool: Executor
) -> Score:
    """The rounds are shared among the rivals, and each is played on both sides."""
    each, characters = 2 * math.ceil(rounds / len(rivals) / 2), (matchup.character, matchup.opponent)
    scores = pool.map(lambda rival: Match((player, rival), characters, matchup.rules).score(each, seed), rivals)
    return Score(np.concatenate([score.hp_differences for score in scores]))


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


def play_off(
    chosen: Sequence[Trained],
    task: Task,
    table: PolicyTable,
    config: FighterConfig,
    engine: Engine,
    pool: Executor,
    deadline: float,
) -> list[Finalist]:
    """The finalists, the winner first: that with the highest mean HP difference. All meet the same random numbers."""
    matchup = table.matchup
    rivals = [Model(rival) for rival in table.rivals]
    with progress("Finalists") as report:
        report(0, f"training {len(chosen)} on all {len(task.split.train):,} rows")
        trained = _train_in_full(chosen, task, config, engine, pool, _TRAINING_SHARE * (deadline - time.monotonic()))
        finalists = []
        for each in trained:
            player = ProgramPlayer(matchup.layout, each.program, each.weights)
            finalists.append(
                Finalist(each, score_against(player, rivals, matchup, config.finalists.rounds, config.seed, pool))
            )
            report(_TRAINING_SHARE + (1 - _TRAINING_SHARE) * len(finalists) / len(trained), "playing the teacher")
    return sorted(finalists, key=lambda finalist: -finalist.score.mean_hp_difference)
