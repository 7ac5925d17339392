"""The one training loop, over any Step: batches, schedule, pruning, early stopping."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.genome.graph import Graph, Schedule
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.ops.signal_cells import Augmentation
from catneuro.training.kernel.choice import kernel_for
from catneuro.training.kernel.narrowing import NarrowingStep
from catneuro.training.kernel.step import KernelStep
from catneuro.training.pruning import Pruning, prune
from catneuro.training.step import Step
from catneuro_base import clock

_WARM_UP_SHARE = 0.03
_PLATEAU_FALL_SHARE = 0.4
_FIRST_CHUNK_BATCHES = 32
# These may load code, allocate or capture, so their time says nothing of the others'.
_STARTING_BATCHES = 3
_CHUNK_S = 0.25
_LARGEST_GROUP = 256
_SHUFFLERS = 4
_FEWEST_PRUNINGS = 24
_MOST_BATCHES_UNPRUNED = 100
_LEAST_SHUFFLED_ROWS = 2048
_CHUNKS_WHEN_HURRIED = 20
# A pause this short, at the start of a plan that has time to spare, does not hurry it.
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

    Attributes:
        device: PyTorch's name of the device.
        fused: Whether a CPU uses the compiled kernels.
        stop: Setting it makes all training raise CancelledError within moments.
        cluster: If given, a search's candidates train there.
        group_size: How many candidates train at once. By default that is one on a
            CPU, and a whole population on a GPU.
        rival: An engine that takes over a search's candidates where it proves faster.
    """

    device: str = "cpu"
    fused: bool = True
    stop: threading.Event = field(default_factory=threading.Event)
    cluster: Cluster | None = None
    group_size: int | None = None
    rival: "Engine | None" = None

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

        One flat network cannot keep a GPU busy, so it stays with the CPU's kernel. The
        PyTorch backends are imported late, since the kernels do not need them.
        """
        kernel = kernel_for(network) if self.fused else None
        if kernel is KernelStep and network.kept:
            return NarrowingStep(network, weights, loss)
        if kernel and (kernel is KernelStep or self.device == "cpu"):
            return kernel(network, weights, loss)
        if self.groups(network):
            from catneuro.training.group.member import GroupMember

            return GroupMember(network, weights, loss, self.device)
        from catneuro.training.torch_step import TorchStep

        return TorchStep(network, weights, loss, self.device)


@dataclass(frozen=True)
class TrainingPlan:
    """How one network trains.

    Attributes:
        epochs: The passes over the rows.
        learning_rate: The highest rate of the schedule.
        batch_size: The rows in one update.
        weight_decay: AdamW's weight decay.
        schedule: `anneal` warms up briefly, then lowers the rate in a straight line to
            zero. `cosine` does so along a cosine, and `plateau` only towards the end.
        seconds: If given, the schedule hurries as much as it must to end in that time,
            so the result depends on the clock.
        rows: If given, it trains on so many rows, in place of whole epochs.
        augmentation: How a signal's rows are varied.

    Example:
        >>> TrainingPlan(10, 0.1, schedule="plateau").rates(np.array([0.5, 1.0]))
        array([0.1, 0. ])
    """

    epochs: int
    learning_rate: float
    batch_size: int = 256
    weight_decay: float = 0.0
    schedule: Schedule = "anneal"
    seconds: float | None = None
    rows: int | None = None
    augmentation: Augmentation | None = None

    def rates(self, progress: np.ndarray) -> np.ndarray:
        """The learning rate at each point of the plan, which runs from 0 to 1."""
        if self.schedule == "constant":
            return np.full(len(progress), self.learning_rate)
        rising = progress / _WARM_UP_SHARE
        falling = (1 - progress).clip(0)
        if self.schedule == "cosine":
            falling = np.sin(falling * np.pi / 2) ** 2
        elif self.schedule == "plateau":
            falling = falling / _PLATEAU_FALL_SHARE
        return self.learning_rate * np.minimum(rising, falling).clip(0, 1)

    def following(self, blueprint: Graph) -> "TrainingPlan":
        """With the decay and the schedule of the blueprint's recipe, if it has one."""
        recipe = blueprint.recipe
        if recipe is None:
            return self
        return replace(self, weight_decay=recipe.weight_decay, schedule=recipe.schedule)


class GroupTrainer:
    """Takes networks through their plans in step.

    Each network has its own order of rows, so it learns what it would alone.

    Args:
        steps: The networks. Several must all be members of a group.
        data: All the rows.
        rows: The numbers of those to train on.
        plans: One for each network. They may differ only in rate, decay and schedule.
        rngs: A generator for each network.
        stop: Once it is set, training raises CancelledError.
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
        plan = plans[0]
        if plan.rows is not None:  # a few rows are shuffled many passes at a time
            rows = np.tile(rows, math.ceil(_LEAST_SHUFFLED_ROWS / len(rows)))
        self._steps = steps
        self._data = data
        self._rows = rows
        self._plans = plans
        self._rngs = rngs
        self._stop = stop
        self._seconds = plan.seconds
        self._batch_size = min(plan.batch_size, len(rows))
        self._batches_per_epoch = len(rows) // self._batch_size
        self._batches = plan.epochs * self._batches_per_epoch
        if plan.rows is not None:
            self._batches = math.ceil(plan.rows / self._batch_size)
        self._started = clock.now()
        self._chunk_batches = _FIRST_CHUNK_BATCHES
        if self._seconds is not None:
            self._chunk_batches = _STARTING_BATCHES
        self._batch_s = 0.0
        self._unpruned = {at for at, step in enumerate(steps) if step.network.kept}
        self._pruned_at = 0
        between_prunings = max(self._batches // _FEWEST_PRUNINGS, 1)
        self._prune_every = min(between_prunings, _MOST_BATCHES_UNPRUNED)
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
        by_count = (self.batches_done + batches_ahead) / self._batches
        if self._seconds is None:
            return by_count
        elapsed_s = clock.now() - self._started + batches_ahead * self._batch_s
        grace_s = min(_GRACE_S, self._seconds / 5)
        by_clock = (elapsed_s - grace_s) / max(self._seconds - grace_s, 1e-9)
        return np.maximum(by_count, by_clock)

    def _shuffled(self) -> np.ndarray:
        """Row numbers by update, network and place in the batch.

        Rows that do not fill a batch wait for another epoch's shuffle.
        """
        shape = (self._batches_per_epoch, len(self._steps), self._batch_size)
        batches = np.empty(shape, np.int64)
        used = self._batches_per_epoch * self._batch_size

        def shuffle(member: int) -> None:
            order = self._rngs[member].permutation(self._rows)
            batches[:, member] = order[:used].reshape(-1, self._batch_size)

        if self._group:  # a GPU would wait for one core
            with ThreadPoolExecutor(_SHUFFLERS) as pool:
                list(pool.map(shuffle, range(len(self._steps))))
        else:
            shuffle(0)
        return batches

    def _train(self, chunk: np.ndarray) -> None:
        """Train on those batches, and time them to size the next chunk."""
        began = clock.now()
        progress = self._progress_at(np.arange(len(chunk)) + 0.5)
        rates = [each.rates(progress) for each in self._plans]
        decays = [each.weight_decay for each in self._plans]
        if self._group:
            self._group.train(self._data, chunk, np.stack(rates, 1), decays)
        else:
            self._steps[0].train(self._data, chunk[:, 0], rates[0], decays[0])
        batch_s = max(clock.now() - began, 1e-6) / len(chunk)
        chunk_s = min(_CHUNK_S, (self._seconds or math.inf) / _CHUNKS_WHEN_HURRIED)
        self._chunk_batches = math.ceil(chunk_s / batch_s)
        self.batches_done += len(chunk)
        if self.batches_done > _STARTING_BATCHES:
            self._batch_s = batch_s
        self.progress = float(self._progress_at(np.zeros(1))[0])

    def _epoch(self) -> None:
        """It goes in chunks, so that it can stop. Their size changes no result."""
        batches = self._shuffled()[: self._batches - self.batches_done]
        while len(batches) and self.progress < 1:
            if self._stop.is_set():
                raise CancelledError
            count = self._chunk_batches
            if self._unpruned:
                since_pruning = self.batches_done % self._prune_every
                count = min(count, self._prune_every - since_pruning)
            self._train(batches[:count])
            batches = batches[count:]
            if self.batches_done % self._prune_every == 0 or self.progress >= 1:
                self._prune()

    def _prune(self) -> None:
        batches = self.batches_done - self._pruned_at
        self._pruned_at = self.batches_done
        progress = self.progress
        travels = {
            member: batches * self._plans[member].rates(np.array([progress]))[0]
            for member in self._unpruned
        }
        if self._group and travels:
            prunings = {
                member: Pruning.at(self._steps[member].network, progress, travel)
                for member, travel in travels.items()
            }
            self._unpruned.difference_update(self._group.prune(prunings))
        elif travels and prune(self._steps[0], progress, travels[0]):
            self._unpruned.clear()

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
            if step in ended:
                return ended[step]
            return kept.get(step) or step.weights(), self.rows_trained

        while self.progress < 1 and len(ended) < len(self._steps):
            self._epoch()
            if validation is None:
                continue
            for member, step in enumerate(self._steps):
                if step in ended or member in self._unpruned:
                    continue
                loss = step.loss(self._data, validation)
                if loss < lowest[step]:
                    lowest[step] = loss
                    kept[step] = step.weights()
                else:
                    ended[step] = result(step)
        return [result(step) for step in self._steps]


class Trainer(GroupTrainer):
    """Takes one network through one plan. The arguments are those of `GroupTrainer`."""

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
