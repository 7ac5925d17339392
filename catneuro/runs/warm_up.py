"""Compiling a kernel before a budget is shared out, so a first search is whole."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from catneuro.data.rows import Rows
from catneuro.genome.perceptron import mlp
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.runs.budget import Budget
from catneuro.training.kernel.step import KernelStep
from catneuro_base import clock

_COMPILING_FROM_S = 3.0  # loading what is already compiled takes less
_LEFT_S = 10.0


def _compile() -> None:
    network = mlp([Input("x", (1,))], [], 1)
    rows = Rows.of(*np.zeros((2, 2, 1), np.float32))
    weights = initial_weights(network, np.random.default_rng(0))
    step = KernelStep(network, weights, "squared")
    step.train(rows, np.arange(2).reshape(1, 2), np.zeros(1), 0.0)
    step.predict(rows)


def warm_up(budget: Budget, compile_kernel: Callable[[], None] = _compile) -> None:
    """Compiling counts against the budget, as far as that leaves ten seconds."""
    began = clock.now()
    compiler = ThreadPoolExecutor(1, "catneuro-compiler")
    # Ctrl-C in the compiling thread itself could leave LLVM broken
    compiling = compiler.submit(compile_kernel)
    compiler.shutdown(wait=False)
    compiling.result()
    taken_s = clock.now() - began
    if taken_s > _COMPILING_FROM_S:
        affordable_s = max(budget.deadline() - began - _LEFT_S, 0)
        budget.excuse(max(taken_s - affordable_s, 0))
