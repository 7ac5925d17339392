"""The one training loop: batches, the learning-rate schedule, pruning and early
stopping, over any Step.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.genome.graph import Graph, Schedule
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.kernel.plan import supports
from catneuro.training.kernel.step import KernelStep
from catneuro.training.pruning import prune
from catneuro.training.step import Step

_WARM_UP_SHARE = 0.03
_PLATEAU_FALL_SHARE = 0.4
_FIRST_CHUNK_BATCHES = 32
_CHUNK_S = 0.25
_LARGEST_GROUP = 256
_SHUFFLERS = 4
# looks in a plan, at least; and batches between two, at most
_PRUNINGS = 24
_MOST_BATCHES_UNPRUNED = 100
# a hiccup at the start of a plan that has time to spare does not hurry it
_GRACE_S = 0.05


class Cluster(Protocol):
    """Workers on other machines, each with an engine of its own."""

    def shares(self, count: int) -> int:
        """Into how many tasks so many networks are best divided."""

    def finished(
        self,
        function: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        waiting: Callable[[], object],
    ) -> Iterator[tuple[int, Any]]:
        """The place and result of each `function(engine, *task)`.

        The function travels once to each worker.
        """


@dataclass(frozen=True)
class Engine:
    """Where and how networks train.

    Setting `stop` makes all its training raise CancelledError within moments.

    A search's candidates train in groups of up to `together`, and on the `cluster` if
    there is one.
    """

    device: str = "cpu"
    fused: bool = True
    stop: threading.Event = field(default_factory=threading.Event)
    cluster: Cluster | None = None
    # default: one at a time on a CPU, and whole populations on a GPU
    group_size: int | None = None

    @property
    def together(self) -> int:
        return self.group_size or (1 if self.device == "cpu" else _LARGEST_GROUP)

    def groups(self, network: Network) -> bool:
        """Whether that network trains in a group with others."""
        if self.together == 1:
            return False
        from catneuro.training.group.rounds import has_stages

        return has_stages(network)

    def step(self, network: Network, weights: Weights, loss: Loss) -> Step:
        """The fastest backend that knows all of the network's operations.

        The PyTorch backends are imported late, since the kernel does not need them.
        """
        if self.groups(network):
            from catneuro.training.group.member import GroupMember

            return GroupMember(network, weights, loss, self.device)
        if self.fused and self.device == "cpu" and supports(network):
            return KernelStep(network, weights, loss)
        from catneuro.training.torch_step import TorchStep

        return TorchStep(network, weights, loss, self.device)


@dataclass(frozen=True)
class TrainingPlan:
    """`anneal` warms up briefly, then lowers the rate in a straight line to zero;
    `cosine` does so along a cosine, and `plateau` only towards the end.

    With `seconds`, the schedule hurries as much as it must to end in that time, so the
    result depends on the clock.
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
            left = (
                np.sin(left * np.pi / 2) ** 2
                if self.schedule == "cosine"
                else left / _PLATEAU_FALL_SHARE
            )
        return self.learning_rate * np.minimum(progress / _WARM_UP_SHARE, left).clip(
            0, 1
        )

    def following(self, blueprint: Graph) -> "TrainingPlan":
        """With the blueprint's recipe, if it has one, in place of this plan's decay and
        schedule.
        """
        recipe = blueprint.recipe
        return (
            replace(self, weight_decay=recipe.weight_decay, schedule=recipe.schedule)
            if recipe
            else self
        )


class GroupTrainer:
    """Takes networks through their plans in step.

    The plans may differ only in rate, decay and schedule.

    Each network has its own order of rows, so it learns what it would alone. Several
    must all be members of a group.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        data: Rows,
        rows: np.ndarray,
        plans: Sequence[TrainingPlan],
        rngs: Sequence[np.random.Generator],
        stop: threading.Event,
    ) -> None:
        self._steps = steps
        self._data = data
        self._rows = rows
        self._stop = stop
        self._plans = plans
        self._plan = plans[0]
        self._rngs = rngs
        self._batch_size = min(self._plan.batch_size, len(rows))
        self._batches_per_epoch = len(rows) // self._batch_size
        self._started = time.monotonic()
        self._chunk_batches = _FIRST_CHUNK_BATCHES
        self._batch_s = 0.0
        self._unpruned = {
            step: plan
            for step, plan in zip(steps, plans, strict=True)
            if step.network.kept
        }
        self._pruned_at = 0
        batches = self._plan.epochs * self._batches_per_epoch
        self._prune_every = min(max(batches // _PRUNINGS, 1), _MOST_BATCHES_UNPRUNED)
        self.batches_done = 0
        self.progress = 0.0
        self._group = None
        if len(steps) > 1:
            from catneuro.training.group.member import GroupMember, grouped

            self._group = grouped(cast(Sequence[GroupMember], steps))

    @property
    def rows_trained(self) -> int:
        return self.batches_done * self._batch_size

    def _progress_at(self, batches_ahead: np.ndarray) -> np.ndarray:
        counted = (self.batches_done + batches_ahead) / (
            self._plan.epochs * self._batches_per_epoch
        )
        if self._plan.seconds is None:
            return counted
        elapsed_s = time.monotonic() - self._started + batches_ahead * self._batch_s
        grace_s = min(_GRACE_S, self._plan.seconds / 5)
        return np.maximum(
            counted, (elapsed_s - grace_s) / max(self._plan.seconds - grace_s, 1e-9)
        )

    def _shuffled(self) -> np.ndarray:
        """By update, network and place in the batch.

        Rows that do not fill a batch wait for another epoch's shuffle.
        """
        batches = np.empty(
            (self._batches_per_epoch, len(self._steps), self._batch_size), np.int64
        )

        def shuffle(member: int) -> None:
            order = self._rngs[member].permutation(self._rows)[
                : self._batches_per_epoch * self._batch_size
            ]
            batches[:, member] = order.reshape(-1, self._batch_size)

        if self._group:  # a GPU would wait for one core
            with ThreadPoolExecutor(_SHUFFLERS) as pool:
                list(pool.map(shuffle, range(len(self._steps))))
        else:
            shuffle(0)
        return batches

    def _train(self, chunk: np.ndarray) -> None:
        progress = self._progress_at(np.arange(len(chunk)) + 0.5)
        rates = [each.rates(progress) for each in self._plans]
        decays = [each.weight_decay for each in self._plans]
        if self._group:
            self._group.train(self._data, chunk, np.stack(rates, 1), decays)
        else:
            self._steps[0].train(self._data, chunk[:, 0], rates[0], decays[0])

    def _epoch(self) -> None:
        """Chunking does not change the result."""
        batches = self._shuffled()
        while len(batches) and self.progress < 1:
            if self._stop.is_set():
                raise CancelledError
            until_pruning = (
                self._prune_every - self.batches_done % self._prune_every
                if self._unpruned
                else len(batches)
            )
            chunk, batches = np.split(
                batches, [min(self._chunk_batches, until_pruning)]
            )
            began = time.monotonic()
            self._train(chunk)
            self._batch_s = max(time.monotonic() - began, 1e-6) / len(chunk)
            self._chunk_batches = math.ceil(
                min(_CHUNK_S, (self._plan.seconds or math.inf) / 20) / self._batch_s
            )
            self.batches_done += len(chunk)
            self.progress = float(self._progress_at(np.zeros(1))[0])
            if self.batches_done % self._prune_every == 0 or self.progress >= 1:
                self._prune()

    def _prune(self) -> None:
        batches = self.batches_done - self._pruned_at
        self._pruned_at = self.batches_done
        for step, plan in list(self._unpruned.items()):
            if prune(
                step, self.progress, batches * plan.rates(np.array([self.progress]))[0]
            ):
                del self._unpruned[step]

    def run_all(
        self, validation: np.ndarray | None = None
    ) -> list[tuple[Weights, int]]:
        """Each network's trained weights, and the rows that it trained on.

        Given held-out rows, each stops at the first epoch that raises their loss (Waris
        9.6), with the weights before.
        """
        lowest = dict.fromkeys(self._steps, math.inf)
        kept: dict[Step, Weights] = {}
        ended: dict[Step, tuple[Weights, int]] = {}

        def result(step: Step) -> tuple[Weights, int]:
            return ended.get(step) or (
                kept.get(step) or step.weights(),
                self.rows_trained,
            )

        while self.progress < 1 and len(ended) < len(self._steps):
            self._epoch()
            for step in self._steps:
                if (
                    validation is not None
                    and step not in ended
                    and step not in self._unpruned
                ):
                    if (loss := step.loss(self._data, validation)) < lowest[step]:
                        lowest[step] = loss
                        kept[step] = step.weights()
                    else:
                        ended[step] = result(step)
        return [result(step) for step in self._steps]


class Trainer(GroupTrainer):
    """Takes one network through one plan."""

    def __init__(
        self,
        step: Step,
        data: Rows,
        rows: np.ndarray,
        plan: TrainingPlan,
        rng: np.random.Generator,
        stop: threading.Event,
    ) -> None:
        super().__init__([step], data, rows, [plan], [rng], stop)

    def run(self, validation: np.ndarray | None = None) -> Weights:
        return self.run_all(validation)[0][0]
