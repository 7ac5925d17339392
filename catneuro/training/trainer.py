"""The one training loop: batches, the learning-rate schedule, pruning and early stopping, over any Step."""

import math
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.genome.graph import Graph, Schedule
from catneuro.genome.program import Program, Weights
from catneuro.training.kernel import plan
from catneuro.training.kernel.step import KernelStep
from catneuro.training.pruning import prune
from catneuro.training.step import Step

_WARM_UP_SHARE = 0.03
_PLATEAU_FALL_SHARE = 0.4
_FIRST_CHUNK_BATCHES = 32
_CHUNK_S = 0.25
_PRUNINGS, _MOST_BATCHES_UNPRUNED = 24, 100  # looks in a course, at least; and batches between two, at most
_GRACE_S = 0.05  # a hiccup at the start of a course that has time to spare does not hurry it


@dataclass(frozen=True)
class Engine:
    """Where and how networks train. Setting `stop` makes all its training raise CancelledError within moments."""

    device: str = "cpu"
    fused: bool = True
    stop: threading.Event = field(default_factory=threading.Event)

    def step(self, program: Program, weights: Weights, loss: Loss) -> Step:
        if self.fused and self.device == "cpu" and plan.supports(program):
            return KernelStep(program, weights, loss)
        from catneuro.training.torch_step import TorchStep  # takes a second, which the kernel does not need

        return TorchStep(program, weights, loss, self.device)


@dataclass(frozen=True)
class Course:
    """`anneal` warms up briefly, then lowers the rate in a straight line to zero; `cosine` does so along a cosine,
    and `plateau` only towards the end.

    With `seconds`, the schedule hurries as much as it must to end in that time, so the result depends on the clock.
    """

    epochs: int
    learning_rate: float
    batch_size: int = 256
    weight_decay: float = 0.0
    schedule: Schedule = "anneal"
    seconds: float | None = None

    def rates(self, progress: np.ndarray) -> np.ndarray:
        if self.schedule == "constant":
            return np.full(len(progress), self.learning_rate)
        left = (1 - progress).clip(0)
        if self.schedule != "anneal":
            left = np.sin(left * np.pi / 2) ** 2 if self.schedule == "cosine" else left / _PLATEAU_FALL_SHARE
        return self.learning_rate * np.minimum(progress / _WARM_UP_SHARE, left).clip(0, 1)

    def following(self, blueprint: Graph) -> "Course":
        """With the blueprint's recipe, if it has one, in place of this course's decay and schedule."""
        recipe = blueprint.recipe
        return replace(self, weight_decay=recipe.weight_decay, schedule=recipe.schedule) if recipe else self


class Trainer:
    """Takes one network through one course."""

    def __init__(
        self, step: Step, data: Rows, rows: np.ndarray, course: Course, rng: np.random.Generator, stop: threading.Event
    ) -> None:
        self._step, self._data, self._rows, self._course, self._rng, self._stop = step, data, rows, course, rng, stop
        self._batch_size = min(course.batch_size, len(rows))
        self._batches_per_epoch = len(rows) // self._batch_size
        self._started = time.monotonic()
        self._chunk_batches, self._batch_s = _FIRST_CHUNK_BATCHES, 0.0
        self._pruned = step.program.kept is None
        self._prune_every = min(max(course.epochs * self._batches_per_epoch // _PRUNINGS, 1), _MOST_BATCHES_UNPRUNED)
        self.batches_done = 0
        self.progress = 0.0

    @property
    def rows_trained(self) -> int:
        return self.batches_done * self._batch_size

    def _progress_at(self, batches_ahead: np.ndarray) -> np.ndarray:
        counted = (self.batches_done + batches_ahead) / (self._course.epochs * self._batches_per_epoch)
        if self._course.seconds is None:
            return counted
        elapsed_s = time.monotonic() - self._started + batches_ahead * self._batch_s
        grace_s = min(_GRACE_S, self._course.seconds / 5)
        return np.maximum(counted, (elapsed_s - grace_s) / max(self._course.seconds - grace_s, 1e-9))

    def _epoch(self) -> None:
        """Rows that do not fill a batch wait for another epoch's shuffle. Chunking does not change the result."""
        order = self._rng.permutation(self._rows)[: self._batches_per_epoch * self._batch_size]
        batches = order.reshape(-1, self._batch_size)
        while len(batches) and self.progress < 1:
            if self._stop.is_set():
                raise CancelledError
            until_pruning = len(batches) if self._pruned else self._prune_every - self.batches_done % self._prune_every
            chunk, batches = np.split(batches, [min(self._chunk_batches, until_pruning)])
            rates, began = self._course.rates(self._progress_at(np.arange(len(chunk)) + 0.5)), time.monotonic()
            self._step.train(self._data, chunk, rates, self._course.weight_decay)
            self._batch_s = max(time.monotonic() - began, 1e-6) / len(chunk)
            self._chunk_batches = math.ceil(min(_CHUNK_S, (self._course.seconds or math.inf) / 20) / self._batch_s)
            self.batches_done += len(chunk)
            self.progress = float(self._progress_at(np.zeros(1))[0])
            if not self._pruned and (self.batches_done % self._prune_every == 0 or self.progress >= 1):
                self._pruned = prune(self._step, self.progress)

    def run(self, validation: np.ndarray | None = None) -> Weights:
        """Return the trained weights.

        Given held-out rows, stop at the first epoch that raises their loss (Waris 9.6), with the weights before it.
        """
        lowest, kept = math.inf, None
        while self.progress < 1:
            self._epoch()
            if validation is not None and self._pruned:
                loss = self._step.loss(self._data, validation)
                if not loss < lowest:
                    break
                lowest, kept = loss, self._step.weights()
        return kept or self._step.weights()
