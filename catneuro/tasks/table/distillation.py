"""Putting what an ensemble and boosted trees know into one small network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catneuro.runs.budget import Span
from catneuro.runs.progress import Report
from catneuro.runs.task import Context
from catneuro.tasks.table.choice import most_accurate
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.lessons import Lessons, LessonWriter
from catneuro.tasks.table.members import FinalistTrainer, Member, no_limit
from catneuro.tasks.table.refit import Refit
from catneuro.tasks.table.students import Students
from catneuro.tasks.table.teacher import Teacher, fold_teachers
from catneuro.training.trees.boosting import BoostingPlan, boost_folds
from catneuro_base import clock

_TREES_SHARE = 0.05  # of the budget, over all folds
_NETWORKS_PER_ROOT_S = 1.5
_TEACHING_NETWORKS = (4, 10)
_LESSONS_PER_ROOT_S = 30_000
_LESSONS_PER_ROW = 150
_UNTIMED_LESSONS_PER_ROW = 25
_MOST_LESSON_CELLS = 20_000_000
# Of the students' time, at most this share goes to writing lessons.
_WRITING_SHARE = 0.4
# Of the refit's time, at most these shares have passed when the teacher's trees and
# its networks are done.
_TREES_REFITTED_AT = 0.25
_NETWORKS_REFITTED_AT = 0.55
_STREAM = 1 << 41


class Distillation:
    """Grows each fold's trees when it is made. Later it trains and refits students.

    Args:
        trainer: Trains networks, and knows the folds.
        writer: Makes the lessons.
        config: The settings, sized to the table.
        context: The threads that train.
        deadline: When the trees must be done.
    """

    def __init__(
        self,
        trainer: FinalistTrainer,
        writer: LessonWriter,
        config: TableConfig,
        context: Context,
        deadline: float,
    ) -> None:
        self._trainer = trainer
        self._writer = writer
        self._config = config
        self._pool = context.pool
        self._students = Students(trainer, config, context.pool)
        seconds = _TREES_SHARE * config.planned_s / len(trainer.splits)
        self._plan = BoostingPlan.within(seconds, trainer.problem)
        self._trees = boost_folds(trainer.problem, trainer.splits, self._plan, deadline)
        self._teachers: list[Teacher] = []
        self._lessons: list[Lessons] = []

    def students(self, members: Sequence[Member], deadline: float) -> list[Member]:
        """Students of the best of those members. There are none if time has run out."""
        trainer = self._trainer
        folds = len(trainer.splits)
        linear = [each for each in members if each.linear]
        whole = [
            each for each in members if not each.linear and len(each.folds) == folds
        ]
        if not whole or clock.now() >= deadline:
            return []
        networks = most_accurate(trainer, whole, self._network_count, no_limit)
        self._teachers = fold_teachers(trainer, networks, self._trees, linear)
        writing = Span.until(Span.until(deadline).at(_WRITING_SHARE))
        count = round(self._lesson_count / folds**0.75)
        for fold, split in enumerate(trainer.splits):
            end = writing.at((fold + 1) / folds)
            teacher = self._teachers[fold]
            rng = self._rng(fold)
            lessons = self._writer.lessons(teacher, split.train, count, rng, end)
            self._lessons.append(lessons)
        return self._students.trained(networks[0].trained, self._lessons, deadline)

    def refitted(
        self, students: Sequence[Member], refit: Refit, deadline: float, report: Report
    ) -> list[Member]:
        """The students after lessons by a teacher that saw the validation rows too."""
        trainer = self._trainer
        span = Span.until(deadline)
        teacher = self._teachers[0]
        teacher = teacher.with_refitted_trees(self._plan, span.at(_TREES_REFITTED_AT))
        end = span.at(_NETWORKS_REFITTED_AT)
        twins = refit.run(teacher.networks, self._network_count, no_limit, end, report)
        linear = [refit.linear_twin(each) for each in teacher.linear]
        teacher = replace(teacher, networks=twins, linear=linear)
        end = Span.until(deadline).at(_WRITING_SHARE)
        rng = self._rng(len(trainer.splits))
        known = trainer.known_rows
        lessons = self._writer.lessons(teacher, known, self._lesson_count, rng, end)
        if len(self._lessons) > 1:  # so that the student averages all the teachers
            lessons = Lessons.joined([lessons, *self._lessons])
        return self._students.refitted(students, lessons, deadline)

    @property
    def _network_count(self) -> int:
        """The most networks in a teacher. Each makes the lessons slower to write."""
        wanted = _NETWORKS_PER_ROOT_S * (self._config.budget_s or 0) ** 0.5
        return int(np.clip(wanted, *_TEACHING_NETWORKS))

    @property
    def _lesson_count(self) -> int:
        config = self._config
        rows = len(self._trainer.known_rows)
        per_row = _LESSONS_PER_ROW if config.budget_s else _UNTIMED_LESSONS_PER_ROW
        data = self._trainer.problem.data
        by_memory = _MOST_LESSON_CELLS / (data.dense.shape[1] + data.targets.shape[1])
        by_time = _LESSONS_PER_ROOT_S * config.planned_s**0.5
        return int(min(per_row * rows, by_memory, by_time))

    def _rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self._config.seed, _STREAM, number])
