"""Compiling before a budget is shared out, so that a first search is whole."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from catneuro.data.rows import Rows
from catneuro.genome.perceptron import mlp
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.runs.budget import Budget
from catneuro.runs.workers import worker_count
from catneuro.training.kernel.interpreter import train
from catneuro.training.kernel.step import KernelStep
from catneuro_base import clock
from catneuro_base.jit import awaits_caching

_COMPILING_FROM_S = 3.0  # loading what is already compiled takes less
_LEFT_S = 10.0


def _compile_kernel() -> None:
    network = mlp([Input("x", (1,))], [], 1)
    rows = Rows.of(*np.zeros((2, 2, 1), np.float32))
    weights = initial_weights(network, np.random.default_rng(0))
    step = KernelStep(network, weights, "squared")
    step.train(rows, np.arange(2).reshape(1, 2), np.zeros(1), 0.0)
    step.predict(rows)


def _run_apart(compile_code: Callable[[], None]) -> None:
    """Ctrl-C in the compiling thread itself could leave LLVM broken."""
    compiler = ThreadPoolExecutor(1, "catneuro-compiler")
    compiling = compiler.submit(compile_code)
    compiler.shutdown(wait=False)
    compiling.result()


def warm_up(
    budget: Budget, compile_kernel: Callable[[], None] = _compile_kernel
) -> None:
    """Compiling counts against the budget, as far as that leaves ten seconds."""
    began = clock.now()
    _run_apart(compile_kernel)
    taken_s = clock.now() - began
    if taken_s > _COMPILING_FROM_S:
        affordable_s = max(budget.deadline() - began - _LEFT_S, 0)
        budget.excuse(max(taken_s - affordable_s, 0))


def warm_up_beside(
    budget: Budget, compile_other: Callable[[], None], workers: int | None
) -> None:
    """Compile the kernel and some other code, outside the budget.

    Numba compiles one function at a time in a process. So if there is a second core,
    another process puts the kernel in the cache meanwhile.
    """
    began = clock.now()
    if awaits_caching(train) and worker_count(workers) > 1:
        with _kernel_compiler() as process:
            try:
                _run_apart(compile_other)
                process.wait()
            finally:
                process.kill()
    else:
        _run_apart(compile_other)
    _run_apart(_compile_kernel)
    taken_s = clock.now() - began
    if taken_s > _COMPILING_FROM_S:
        budget.excuse(taken_s)


def _kernel_compiler() -> subprocess.Popen[bytes]:
    """Its errors are not shown, since this process would then meet them itself."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


if __name__ == "__main__":
    _compile_kernel()
