"""The fused CPU kernel beside a tuned one-at-a-time PyTorch loop, on one thread.

Both train the same 36 evolved graphs from the same weights, on the same batches of 256 at the same rates. The
PyTorch loop has its data resident and dense, each layer's weights in one matrix, and fused Adam.
"""

import time

import numpy as np
import torch
from torch.nn import functional

from catneuro.data.rows import Rows
from catneuro.genome.lowering import Lowering
from catneuro.genome.program import Input, Linear, Program, Weights, mlp
from catneuro.search.evolution import Evolution, Trial
from catneuro.search.settings import SearchSettings
from catneuro.training.kernel.step import KernelStep
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro.training.torch_step import forward
from catneuro.training.trainer import Course
from catneuro.training.weights import initial_weights

# The dissertation's task: 72 dense inputs in eight units, and 56 soft targets.
INPUTS = tuple(Input(f"unit{index}", width) for index, width in enumerate((9, 11, 1, 9, 11, 7, 12, 12)))
OUTPUTS, BATCH, ROWS, HELD_OUT = 56, 256, 91_136, 10_000


def made_up_task(rng: np.random.Generator) -> Rows:
    dense = rng.standard_normal((ROWS + HELD_OUT, 72), np.float32)
    data = Rows.of(dense)
    program = mlp(INPUTS, (24, 24), OUTPUTS)
    odds = np.exp(8 * KernelStep(program, initial_weights(program, rng), "squared").predict(data))
    return data._replace(targets=odds / odds.sum(1, keepdims=True))


def evolved_programs(rng: np.random.Generator) -> list[Program]:
    """A population after twelve generations of drift."""
    evolution, lower = (
        Evolution(SearchSettings(), [unit.width for unit in INPUTS], 0),
        Lowering(INPUTS, OUTPUTS, 200, 30_000),
    )
    for _ in range(12):
        evolution.tell([Trial(each.number, each.assembly, 1 + rng.random(), 1) for each in evolution.ask()])
    return [lower(candidate.assembly) for candidate in evolution.ask()]


class TunedTorch:
    def __init__(self, program: Program, weights: Weights) -> None:
        self.program, arrays = program, dict(weights)
        for op in program.ops:
            if isinstance(op, Linear):
                arrays[op.key("matrix")] = np.vstack([arrays.pop(op.key(source)) for source in op.sources])
        self.tensors = {
            name: torch.tensor(a, requires_grad=name not in program.statistics) for name, a in arrays.items()
        }
        learned = [tensor for tensor in self.tensors.values() if tensor.requires_grad]
        self.optimiser = torch.optim.Adam(learned, betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=True)

    def loss(self, inputs: torch.Tensor, targets: torch.Tensor, training: bool) -> torch.Tensor:
        names = tuple(unit.name for unit in INPUTS)
        values = dict(zip(names, inputs.split([unit.width for unit in INPUTS], 1), strict=True))
        for op in self.program.ops:
            sources = [inputs] if op.sources == names and isinstance(op, Linear) else [values[n] for n in op.sources]
            if isinstance(op, Linear):
                x, matrix = sources[0] if len(sources) == 1 else torch.cat(sources, 1), self.tensors[op.key("matrix")]
                values[op.name] = torch.addmm(self.tensors[op.key("bias")], x, matrix) if op.bias else x @ matrix
            else:
                values[op.name] = forward(op, sources, self.tensors, training)
        return functional.cross_entropy(values[op.name], targets)

    def train(self, inputs: torch.Tensor, targets: torch.Tensor, batches: np.ndarray, rates: np.ndarray) -> None:
        order = torch.from_numpy(batches.ravel())
        for x, y, rate in zip(inputs[order].split(BATCH), targets[order].split(BATCH), rates.tolist(), strict=True):
            self.optimiser.param_groups[0]["lr"] = rate
            self.optimiser.zero_grad()
            self.loss(x, y, True).backward()
            self.optimiser.step()


def main() -> None:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    data, programs = made_up_task(rng), evolved_programs(rng)
    inputs, targets = torch.from_numpy(data.dense), torch.from_numpy(data.targets)
    batches = rng.permutation(ROWS).reshape(-1, BATCH)
    rates = Course(1, 0.005).rates((np.arange(len(batches)) + 0.5) / len(batches))
    seconds, losses = [], []
    for program in [programs[0], *programs]:  # the first run compiles and warms up
        weights = initial_weights(program, rng)
        began = time.process_time()
        ours = KernelStep(program, weights, "divergence")
        ours.train(data, batches, rates, 0.0)
        middle = time.process_time()
        theirs = TunedTorch(program, weights)
        theirs.train(inputs, targets, batches, rates)
        seconds.append((middle - began, time.process_time() - middle))
        held_out = np.arange(ROWS, data.size)
        losses.append((ours.loss(data, held_out), theirs.loss(inputs[ROWS:], targets[ROWS:], False).item()))

    sizes, (kernel_s, torch_s) = [program.weight_count for program in programs], np.sum(seconds[1:], axis=0)
    print(f"{len(programs)} graphs of {min(sizes):,} to {max(sizes):,} weights, one epoch of {ROWS:,} rows each")
    for name, spent, loss in zip(("Kernel", "PyTorch"), (kernel_s, torch_s), np.mean(losses[1:], axis=0), strict=True):
        print(f"{name}: {len(programs) * ROWS / spent:,.0f} rows per CPU-second, mean held-out loss {loss:.4f}")
    print(f"The kernel is {torch_s / kernel_s:.1f} times as fast")


if __name__ == "__main__":
    main()
