"""The table kernel behind the trainer's `Step` protocol."""

import threading
from functools import cached_property

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.kernel.buffers import NONE, WeightLayout, zeros
from catneuro.training.kernel.gates import paired_arrays
from catneuro.training.kernel.interpreter import Program, infer, train
from catneuro.training.kernel.plan import Plan
from catneuro.training.kernel.simd import LANES
from catneuro.training.kernel.sparse import Entries
from catneuro.training.kernel.state import KernelState

_ROWS_TOGETHER = 64
_NO_RESULTS = np.empty((0, 0), np.float32)


class KernelStep(KernelState):
    """A `Step` for a network that `plan.supports`.

    Any number of threads may call `predict` or `loss` at once, while none trains.

    Args:
        network: The architecture.
        weights: Its arrays, which are copied.
        loss: What training lowers.

    Example:
        >>> from catneuro.network.values import Input
        >>> from catneuro.ops.activation import Activate
        >>> network = Network((Input("x", (2,)),), (Activate("y", ("x",), "relu"),))
        >>> rows = Rows.of(np.array([[-1, 3]], np.float32))
        >>> KernelStep(network, {}, "squared").predict(rows).tolist()
        [[0.0, 3.0]]
    """

    def __init__(self, network: Network, weights: Weights, loss: Loss) -> None:
        layout = WeightLayout(network, LANES, paired_arrays(network))
        super().__init__(network, weights, loss, layout)
        self._sparse_columns = sum(each.entries for each in network.inputs)
        self._training: Program | None = None
        self._local = threading.local()

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.network, self._layout, _ROWS_TOGETHER)

    def _check(self, data: Rows) -> None:
        super()._check(data)
        if data.dense.dtype != np.float32:
            raise TypeError(f"Flat inputs must be float32, not {data.dense.dtype}.")
        if data.slots.shape[1] < self._sparse_columns:
            raise ValueError(
                f"The network has {self._sparse_columns} sparse entries, but the rows"
                f" have only {data.slots.shape[1]}."
            )

    def _program(self, plan: Plan, trains: bool) -> Program:
        columns = self._sparse_columns
        slots = sum(each.width for each in self.network.inputs if each.entries)
        return Program(
            plan.instructions,
            plan.rows,
            values=zeros(plan.size + (plan.transposed_size if trains else 0)),
            gradients=zeros(plan.size if trains else 0),
            by_row=Entries.empty(plan.rows * columns, plan.rows, columns),
            by_slot=Entries.empty(slots, plan.rows, columns),
        )

    def _training_program(self, batch_size: int) -> Program:
        """Batch normalisation needs the whole batch to pass through together."""
        rows = batch_size if self.network.statistics else _ROWS_TOGETHER
        if self._training is None or self._training.rows != rows:
            plan = self._plan
            if rows != plan.rows:
                plan = Plan(self.network, self._layout, rows)
            self._training = self._program(plan, trains=True)
        return self._training

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        self._check(data)
        program = self._training_program(batches.shape[1])
        batches = np.ascontiguousarray(batches, np.int64)
        updates = self._updates(rates, weight_decay)
        train(program, data, batches, self._weights, self._adam, updates)
        self._steps_done += len(batches)

    def _infer(
        self, loss: int, data: Rows, rows: np.ndarray, results: np.ndarray
    ) -> float:
        self._check(data)
        if not hasattr(self._local, "program"):
            self._local.program = self._program(self._plan, trains=False)
        rows = np.ascontiguousarray(rows, np.int64)
        return infer(self._local.program, data, rows, self._weights, loss, results)

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        return self._infer(self._loss, data, rows, _NO_RESULTS) / len(rows)

    def predict(self, data: Rows) -> np.ndarray:
        results = np.empty((data.size, *self.network.output_shape), np.float32)
        self._infer(NONE, data, np.arange(data.size), results)
        return results
