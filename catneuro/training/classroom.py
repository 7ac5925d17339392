"""Training and scoring candidates, on whichever machine: what comes of a lesson depends on nothing but the lesson."""

import gc
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from catneuro.data.rows import Split
from catneuro.genome.program import Program, Weights
from catneuro.training.settings import TrainingSettings
from catneuro.training.step import DeviceFullError
from catneuro.training.task import Scorer, Task
from catneuro.training.trainer import Course, Engine, GroupTrainer
from catneuro.training.weights import inherit, initial_weights

SHORTEST_S = 0.3  # of a hurried course

_WEIGHTS_PER_FEATURE = 25  # a value costs about as much time as that many weights


class Lesson(NamedTuple):
    """One course for one candidate. Without `weights` it starts afresh, with what it can take from a `donor`."""

    number: int
    rows_trained: int
    program: Program
    course: Course
    weights: Weights | None
    donor: Weights | None

    @property
    def effort(self) -> int:
        learned = sum(map(math.prod, self.program.parameters.values()))
        return learned + _WEIGHTS_PER_FEATURE * sum(math.prod(op.shape) for op in self.program.ops)


class Learned(NamedTuple):
    """One that diverged has neither weights nor loss."""

    number: int
    weights: Weights | None
    loss: float | None
    rows_trained: int


class Classroom:
    """The rows that all of a search's candidates train on, and those that score them."""

    def __init__(self, task: Task, settings: TrainingSettings, seed: int) -> None:
        self._task, self._settings, self._seed = task, settings, seed
        rng = np.random.default_rng(seed)
        self._sample = np.sort(rng.permutation(task.split.train)[: settings.sample_rows])
        self._score = Scorer(task, np.sort(rng.permutation(task.split.validation)[: settings.validation_rows]))
        self._room: int | None = None  # the largest group to try, once a larger one has not fitted

    def __getstate__(self) -> dict[str, Any]:
        """Another machine is sent only the rows that candidates see, however large the table."""
        seen = np.concatenate([self._sample, self._score.rows])
        split = Split(*np.split(np.arange(len(seen)), [len(self._sample), len(seen)]))
        task = replace(self._task, data=self._task.data.take(seen), split=split)
        return vars(self) | {"_task": task, "_sample": split.train, "_score": Scorer(task, split.validation)}

    def __call__(self, engine: Engine, lessons: Sequence[Lesson], left_s: float) -> list[Learned]:
        """For another machine, whose clock is not ours."""
        results: list[Learned] = []
        for learned in self.teach(engine, lessons, time.monotonic() + left_s, lambda: bool(results)):
            results.append(learned)
        return results

    def teach(
        self, engine: Engine, lessons: Sequence[Lesson], deadline: float, may_stop: Callable[[], bool]
    ) -> Iterator[Learned]:
        """In groups as large as the engine and its memory allow. If it may stop, none is begun after the deadline."""
        while lessons and not (time.monotonic() > deadline and may_stop()):
            group, results = lessons[: self._room or engine.together], None
            try:
                results = self._train(engine, group, deadline)
            except DeviceFullError:
                if len(group) == 1:
                    raise
            if results is None:
                self._room = -(-len(group) // 2)
                gc.collect()  # the error's frames may still hold the memory
            else:
                yield from results
                lessons = lessons[len(group) :]

    def _train(self, engine: Engine, lessons: Sequence[Lesson], deadline: float) -> list[Learned]:
        settings, task, steps = self._settings, self._task, []
        rngs = [np.random.default_rng([self._seed, each.number, each.rows_trained]) for each in lessons]
        for lesson, rng in zip(lessons, rngs, strict=True):
            weights = lesson.weights or initial_weights(lesson.program, rng)
            weights = inherit(weights, lesson.donor) if lesson.donor else weights
            steps.append(engine.step(lesson.program, weights, task.loss))
        left_s = max(deadline - time.monotonic(), SHORTEST_S) if settings.hurry and deadline < math.inf else None
        courses = [replace(lesson.course, seconds=left_s) for lesson in lessons]
        trainer = GroupTrainer(steps, task.data, self._sample, courses, rngs, engine.stop)
        trained, results = trainer.run_all(self._score.rows if settings.early_stopping else None), []
        for lesson, (weights, rows) in zip(lessons, trained, strict=True):
            loss, rows = self._score(engine.step(lesson.program, weights, task.loss)), lesson.rows_trained + rows
            sound = math.isfinite(loss) and all(np.isfinite(array).all() for array in weights.values())
            results.append(Learned(lesson.number, weights if sound else None, loss if sound else None, rows))
        return results
