"""Where the game meets the trainer: a program as a player that the policy learner can run and fit."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.export.onnx_graph import to_onnx
from catneuro.genome.program import Input, Program, Weights, mlp
from catneuro.training.pruning import keep_pattern
from catneuro.training.trainer import Course, Engine, Trainer
from catneuro.training.weights import initial_weights
from fightingice_bridge.observation import Layout


def inputs_of(layout: Layout) -> tuple[Input, ...]:
    return tuple(Input(*unit) for unit in layout.units)


class ProgramPlayer:
    """It always runs on the CPU kernel: its batches are small, and wait on the simulator."""

    def __init__(self, layout: Layout, program: Program, weights: Weights, loss: Loss = "centred") -> None:
        self.layout, self.program = layout, program
        self._loss, self._engine = loss, Engine()
        self._step = keep_pattern(self._engine.step(program, weights, loss))

    @classmethod
    def untrained(cls, layout: Layout, hidden: Sequence[int], outputs: int, loss: Loss, seed: int) -> Self:
        program = mlp(inputs_of(layout), hidden, outputs)
        return cls(layout, program, initial_weights(program, np.random.default_rng(seed)), loss)

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._step.predict(Rows.sparse(slots, values))

    def fit(
        self, slots: np.ndarray, values: np.ndarray, targets: np.ndarray, epochs: int, rate: float, seed: int
    ) -> None:
        data, course = Rows.sparse(slots, values, targets), Course(epochs, rate, schedule="constant")
        Trainer(self._step, data, np.arange(data.size), course, np.random.default_rng(seed), self._engine.stop).run()

    def weights(self) -> Weights:
        return self._step.weights()

    def copy(self, weights: Weights | None = None) -> Self:
        return type(self)(self.layout, self.program, weights or self.weights(), self._loss)

    def sharpened(self, factor: float) -> Self:
        """Sampling makes a player hard to read, but also gives hits away."""
        output = self.program.ops[-1].key("")
        return self.copy(
            {name: a * np.float32(factor) if name.startswith(output) else a for name, a in self.weights().items()}
        )

    def to_onnx(self, metadata: Mapping[str, str]) -> bytes:
        return to_onnx(self.program, self.weights(), metadata)
