"""The convolutional kernel behind the trainer's `Step` protocol."""

import threading
from collections.abc import Iterator

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.kernel.adam import Adam, Updates
from catneuro.training.kernel.buffers import NONE, WeightLayout, padded, round_up
from catneuro.training.kernel.convolutional.backward import BackwardPass
from catneuro.training.kernel.convolutional.forward import ForwardPass
from catneuro.training.kernel.convolutional.instructions import INSTRUCTION
from catneuro.training.kernel.convolutional.interpreter import Program, run
from catneuro.training.kernel.convolutional.products import TILE_CHANNELS
from catneuro.training.kernel.losses import score
from catneuro.training.kernel.simd import BLOCK
from catneuro.training.kernel.state import KernelState

_CAST_ENTRIES = 250_000  # of data that is not float32, at a time
_NO_ADAM = Adam(*np.empty((3, 0), np.float32))
_NO_UPDATES = Updates(NONE, np.empty(0), 0.0, 0)


def program_for(
    network: Network, layout: WeightLayout, rows: int, training: bool
) -> Program:
    """The instructions for batches of so many rows, with fresh memory."""
    forward = ForwardPass(network, layout, rows, training)
    memory = forward.memory
    instructions = forward.instructions
    if training:
        instructions = instructions + BackwardPass(instructions, memory).instructions
    longest_step = max(each.out.step for each in instructions)
    return Program(
        instructions=np.array(instructions, INSTRUCTION),
        tables=memory.all_tables(),
        memory=memory.buffer(longest_step),
        rows=rows,
        training=training,
    )


def _filled_up(numbers: np.ndarray) -> np.ndarray:
    """Row numbers in whole blocks along the last axis, by repeating the last row."""
    count = numbers.shape[-1]
    if count % BLOCK:
        numbers = numbers[..., np.arange(round_up(count, BLOCK)).clip(max=count - 1)]
    return np.ascontiguousarray(numbers, np.int64)


def _as_floats(
    data: Rows, batches: np.ndarray
) -> Iterator[tuple[slice, Rows, np.ndarray]]:
    """Runs of the batches, each with float32 data and its row numbers in that data.

    Data of another type is cast a few batches at a time, and never as a whole.
    """
    if data.dense.dtype == np.float32:
        yield slice(None), data, batches
        return
    count = max(_CAST_ENTRIES // max(batches.shape[1] * data.dense.shape[1], 1), 1)
    for first in range(0, len(batches), count):
        chosen = slice(first, first + count)
        taken = data.take(batches[chosen].ravel())
        taken = taken._replace(dense=taken.dense.astype(np.float32))
        yield chosen, taken, np.arange(taken.size).reshape(-1, batches.shape[1])


class ConvolutionalStep(KernelState):
    """A `Step` for a network that `forward.supports`.

    It is fastest when a batch has a multiple of 32 rows. Any number of threads may call
    `predict` or `loss` at once, while none trains.

    Args:
        network: The architecture.
        weights: Its arrays, which are copied.
        loss: What training lowers.

    Example:
        >>> from catneuro.network.values import Input
        >>> from catneuro.ops.pooling import GlobalPool
        >>> network = Network((Input("x", (1, 3)),), (GlobalPool("y", ("x",), "max"),))
        >>> rows = Rows.of(np.array([[1, 7, 2]], np.uint8))
        >>> ConvolutionalStep(network, {}, "squared").predict(rows).tolist()
        [[7.0]]
    """

    def __init__(self, network: Network, weights: Weights, loss: Loss) -> None:
        layout = WeightLayout(network, row_multiple=1)
        overhang = TILE_CHANNELS * layout.learned_size
        super().__init__(network, weights, loss, layout, spare=overhang)
        self._training: Program | None = None
        self._local = threading.local()

    def _room_for_outputs(self, batches: int, rows: int) -> np.ndarray:
        (width,) = self.network.output_shape
        return np.zeros((batches, rows, padded(width)), np.float32)

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        self._check(data)
        rows = batches.shape[1]
        if self._training is None or self._training.rows != rows:
            self._training = program_for(self.network, self._layout, rows, True)
        outputs = self._room_for_outputs(1, rows)
        program = self._training
        for chosen, floats, picks in _as_floats(data, _filled_up(batches)):
            updates = self._updates(rates[chosen], weight_decay)
            run(program, floats, picks, self._weights, self._adam, updates, outputs)
            self._steps_done += len(picks)

    def _outputs(self, data: Rows, rows: np.ndarray) -> np.ndarray:
        """The outputs for those rows, padded to whole vectors."""
        self._check(data)
        if not hasattr(self._local, "program"):
            self._local.program = program_for(self.network, self._layout, BLOCK, False)
        program = self._local.program
        batches = _filled_up(rows).reshape(-1, BLOCK)
        outputs = self._room_for_outputs(*batches.shape)
        for chosen, floats, picks in _as_floats(data, batches):
            results = outputs[chosen]
            run(program, floats, picks, self._weights, _NO_ADAM, _NO_UPDATES, results)
        return outputs.reshape(-1, outputs.shape[2])[: len(rows)]

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        outputs = self._outputs(data, rows)
        # The inputs are left out, so that their type makes no other compiled version.
        targets = data._replace(dense=np.empty((0, 0), np.float32))
        rows = np.ascontiguousarray(rows, np.int64)
        layout = (0, outputs.shape[1])
        summed = score(self._loss, outputs, outputs, layout, targets, rows, 0.0)
        return summed / len(rows)

    def predict(self, data: Rows) -> np.ndarray:
        (width,) = self.network.output_shape
        return self._outputs(data, np.arange(data.size))[:, :width].copy()
