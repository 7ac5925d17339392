"""Single networks of several sizes that learn from a teacher."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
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
_SIZE_SHARE = 0.6
_SHRINKS = (4, 16, 64)
# Where the table has little noise, its own targets say more than the teacher's.
_TRUST = 0.7
# Optional inputs must lower a student's loss by this share.
_PRICE_OF_INPUTS = 0.003
_DEPTH = 3
_FEW_WEIGHTS = 3000
_WIDTH = 128
_RECIPE = Recipe(weight_decay=0.005, bin_width=5, category_width=5)
_LEARNING_RATE = 0.013
_BATCH_SIZE = 128
# The most passes over the lessons, in a trial and in the refit. A budget may end them
# sooner, so it can allow more.
_TRIAL_EPOCHS = 4
_REFIT_EPOCHS = 8
_TIMED_FACTOR = 8
# A row takes as long as so many further weights would.
_ROW_WEIGHTS = 4000
_STREAM = 3


@dataclass(frozen=True)
class _Design:
    """The inputs that a student leaves out, and its trust in the table's targets."""

    unread: tuple[int, ...]
    trust: float = 0.0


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
        plainest, *richer = (_Design(each) for each in self._unread_inputs())
        designs = [plainest, replace(plainest, trust=_TRUST), *richer]
        sizes = [self._student(best, plainest, each) for each in (1, *_SHRINKS)]
        first_work = len(designs) * _work(sizes[0])
        share = first_work / (first_work + sum(map(_work, sizes[1:])))
        trials = [(self._student(best, each), each) for each in designs]
        largest = self._on_folds(trials, lessons, Span.until(deadline).at(share))
        if not largest:
            return []

        def priced_loss(result: tuple[Member, _Design]) -> float:
            student, design = result
            price = _PRICE_OF_INPUTS if design in richer else 0
            return student.loss + price * abs(student.loss)

        leader, design = min(largest, key=priced_loss)
        smaller = (self._student(best, design, each) for each in _SHRINKS)
        by_size = {each.network.weight_count: (each, design) for each in smaller}
        by_size.pop(leader.trained.network.weight_count, None)
        results = self._on_folds(list(by_size.values()), lessons, deadline)
        return [leader, *(student for student, _ in results)]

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

    def _unread_inputs(self) -> list[tuple[int, ...]]:
        """A student may leave out all optional inputs, the spare columns, or none."""
        inputs = self._trainer.problem.lowering.inputs
        optional = tuple(node for node, each in enumerate(inputs) if each.optional)
        spare = tuple(node for node in optional if inputs[node].name != CROSSES)
        return list(dict.fromkeys([optional, spare, ()]))

    def _assembly(self, best: Trained, design: _Design, depth: int) -> Assembly:
        """A plain perceptron learns a teacher best, unless the user gave layers."""
        space = self._config.search.space
        assembly = best.assembly
        blueprint = assembly.blueprint
        if not space.layers:
            width = int(np.clip(_WIDTH, *space.widths))
            activation = "silu" if "silu" in space.activations else space.activations[0]
            assembly = perceptron_assembly(blueprint.inputs, depth, width, activation)
            blueprint = assembly.blueprint.without(design.unread)
        blueprint = replace(
            blueprint,
            learning_rate=_LEARNING_RATE,
            recipe=_RECIPE,
            density=best.assembly.blueprint.density,
        )
        return replace(assembly, blueprint=blueprint)

    def _student(self, best: Trained, design: _Design, shrink: int = 1) -> Trained:
        """A student before its training. A small one has fewer layers."""
        lowering = self._trainer.problem.lowering
        if self._config.wants_small and lowering.max_weights:
            most = int(_SIZE_SHARE * lowering.max_weights)
            lowering = replace(lowering, max_weights=most)
        assembly = self._assembly(best, design, _DEPTH)
        network = lowering.shrunk(assembly, shrink)
        if network.weight_count < _FEW_WEIGHTS:
            assembly = self._assembly(best, design, _DEPTH - 1)
            network = lowering.shrunk(assembly, shrink)
        return Trained(STUDENT_NUMBER, assembly, network, {}, math.inf)

    def _on_folds(
        self,
        trials: Sequence[tuple[Trained, _Design]],
        lessons: Sequence[Lessons],
        deadline: float,
    ) -> list[tuple[Member, _Design]]:
        """Train on every fold each that keeps to the limits. Any that diverge go."""
        fits = self._trainer.problem.lowering.fits
        trials = [(trained, each) for trained, each in trials if fits(trained.network)]
        folds = len(lessons)

        def train(number: int, end: float) -> Weights:
            trained, design = trials[number // folds]
            rows = lessons[number % folds].trusting(design.trust)
            return self._fit(trained, rows, _TRIAL_EPOCHS, (1, number), end)

        works = [_work(trained) for trained, _ in trials for _ in lessons]
        weights = self._in_time(train, works, deadline)
        results = []
        for place, (trained, design) in enumerate(trials):
            by_fold = weights[place * folds : (place + 1) * folds]
            if member := self._trainer.member(trained, _TRIAL_EPOCHS, by_fold):
                student = replace(member, trust=design.trust, tuned=True)
                results.append((student, design))
        return results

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
