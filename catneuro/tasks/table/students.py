"""Single networks of several sizes that learn from a teacher."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TypeVar

import numpy as np

from catneuro.data.rows import Rows
from catneuro.export.table_inputs import CROSSES
from catneuro.genome.graph import Recipe
from catneuro.genome.lowering import Assembly
from catneuro.genome.perceptron import perceptron_assembly
from catneuro.network.values import Weights
from catneuro.runs.budget import Span
from catneuro.runs.evolve import Trained
from catneuro.runs.workers import worker_count
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.lessons import Lessons
from catneuro.tasks.table.members import FinalistTrainer, Member
from catneuro.training.trainer import TrainingPlan

Result = TypeVar("Result")

STUDENT_NUMBER = -2
"""Stands for a student's number among the candidates, since it was not bred."""

# The largest student has this share of a candidate's weights, if no limit is lower.
_SIZE_SHARE = 0.55
_SHRINKS = (3, 9, 27)
# Where the table has little noise, its own targets say more than the teacher's.
_TRUST = 0.7
_PRICE_OF_INPUTS = 0.003
_DEPTH = 3
_WIDTH = 128
_RECIPE = Recipe(weight_decay=0.005, bin_width=5, category_width=5)
_LEARNING_RATE = 0.015
_BATCH_SIZE = 128
# The most passes over the lessons, in a trial and in the refit. A budget may end them
# sooner, so it can allow more.
_TRIAL_EPOCHS = 4
_REFIT_EPOCHS = 8
_TIMED_FACTOR = 4
# A row takes as long as so many further weights would.
_ROW_WEIGHTS = 4000
_STREAM = 3


class Students:
    """Trains students on each fold's lessons, and again on those of all rows.

    Args:
        trainer: Trains networks, and scores them on the validation rows.
        config: The settings, sized to the table.
        pool: The threads that train.
    """

    def __init__(
        self, trainer: FinalistTrainer, config: TableConfig, pool: Executor
    ) -> None:
        self._trainer = trainer
        self._config = config
        self._pool = pool

    def trained(
        self, best: Trained, lessons: Sequence[Lessons], deadline: float
    ) -> list[Member]:
        """Students of four sizes, with the inputs and trust that suit the largest.

        Args:
            best: The best network that was bred.
            lessons: Those of each fold.
            deadline: When all must be done.
        """
        designs = self._designs(best)
        trials = [(self._student(each), 0.0) for each in designs]
        trials.append((trials[0][0], _TRUST))
        first_work = sum(_work(trained) for trained, _ in trials)
        later_work = sum(_work(self._student(designs[0], each)) for each in _SHRINKS)
        end = Span.until(deadline).at(first_work / (first_work + later_work))
        largest = self._on_folds(trials, lessons, end)
        if not largest:
            return []
        leader = min(largest, key=lambda each: self._handicapped(each, designs[0]))
        smaller = (self._student(leader.trained.assembly, each) for each in _SHRINKS)
        by_size = {each.network.weight_count: each for each in smaller}
        by_size.pop(leader.trained.network.weight_count, None)
        trials = [(each, leader.trust or 0.0) for each in by_size.values()]
        return [leader, *self._on_folds(trials, lessons, deadline)]

    def refitted(
        self, students: Sequence[Member], lessons: Lessons, deadline: float
    ) -> list[Member]:
        """The students after further lessons. One that they harm stays as it was."""

        def refit(number: int, end: float) -> Member:
            student = students[number]
            rows = lessons.trusting(student.trust or 0.0)
            weights = self._fit(student.trained, rows, _REFIT_EPOCHS, (0, number), end)
            return self._trainer.if_sound(student, weights) or student

        works = [_work(each.trained) for each in students]
        return self._in_time(refit, works, deadline)

    def _designs(self, best: Trained) -> list[Assembly]:
        """The first reads no optional input. Others add any crosses, and spare columns.

        A plain perceptron learns a teacher best, unless the user gave layers.
        """
        space = self._config.search.space
        inputs = self._trainer.problem.lowering.inputs
        genes = {
            "learning_rate": _LEARNING_RATE,
            "recipe": _RECIPE,
            "density": best.assembly.blueprint.density,
        }
        if space.layers:
            blueprint = replace(best.assembly.blueprint, **genes)
            return [replace(best.assembly, blueprint=blueprint)]
        width = int(np.clip(_WIDTH, *space.widths))
        activation = "silu" if "silu" in space.activations else space.activations[0]
        assembly = perceptron_assembly(len(inputs), _DEPTH, width, activation)
        whole = replace(assembly.blueprint, **genes)
        optional = [node for node, each in enumerate(inputs) if each.optional]
        spare = [node for node in optional if inputs[node].name != CROSSES]
        choices = dict.fromkeys(map(tuple, (optional, spare, [])))
        return [replace(assembly, blueprint=whole.without(each)) for each in choices]

    def _student(self, assembly: Assembly, shrink: int = 1) -> Trained:
        """A student before its training."""
        lowering = self._trainer.problem.lowering
        if self._config.wants_small and lowering.max_weights:
            most = int(_SIZE_SHARE * lowering.max_weights)
            lowering = replace(lowering, max_weights=most)
        network = lowering.shrunk(assembly, shrink)
        return Trained(STUDENT_NUMBER, assembly, network, {}, math.inf)

    def _handicapped(self, student: Member, plainest: Assembly) -> float:
        """Its loss, with a price on reading more than the plainest design does."""
        if not self._trainer.problem.lowering.fits(student.trained.network):
            return math.inf
        if student.trained.assembly is plainest:
            return student.loss
        return student.loss + _PRICE_OF_INPUTS * abs(student.loss)

    def _on_folds(
        self,
        trials: Sequence[tuple[Trained, float]],
        lessons: Sequence[Lessons],
        deadline: float,
    ) -> list[Member]:
        """Train each network with its trust on every fold, and keep the sound ones."""
        folds = len(lessons)

        def train(number: int, end: float) -> Weights:
            trained, trust = trials[number // folds]
            rows = lessons[number % folds].trusting(trust)
            return self._fit(trained, rows, _TRIAL_EPOCHS, (1, number), end)

        works = [_work(trained) for trained, _ in trials for _ in lessons]
        weights = self._in_time(train, works, deadline)
        members = []
        for place, (trained, trust) in enumerate(trials):
            by_fold = weights[place * folds : (place + 1) * folds]
            if member := self._trainer.member(trained, _TRIAL_EPOCHS, by_fold):
                members.append(replace(member, trust=trust, tuned=True))
        return members

    def _in_time(
        self,
        task: Callable[[int, float], Result],
        works: Sequence[float],
        deadline: float,
    ) -> list[Result]:
        """Run `task(number, end)` for each work, with its share of the time left."""
        workers = worker_count(self._config.workers)

        def run(number: int) -> Result:
            share = workers * works[number] / sum(works[number:])
            return task(number, Span.until(deadline).at(min(share, 1)))

        return list(self._pool.map(run, range(len(works))))

    def _fit(
        self,
        trained: Trained,
        rows: Rows,
        epochs: int,
        stream: tuple[int, ...],
        deadline: float,
    ) -> Weights:
        """Train on from its weights, if it has any."""
        if deadline < math.inf:
            epochs *= _TIMED_FACTOR
        plan = TrainingPlan(epochs, _LEARNING_RATE, _BATCH_SIZE, _RECIPE.weight_decay)
        numbers = np.arange(rows.size)
        stream = (_STREAM, *stream)
        return self._trainer.run(trained, plan, rows, numbers, stream, deadline)[0]


def _work(trained: Trained) -> float:
    return _ROW_WEIGHTS + trained.network.weight_count
