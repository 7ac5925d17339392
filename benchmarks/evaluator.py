"""Our training beside a tuned one-at-a-time PyTorch loop: the fused kernel on one thread, or a group on a `--device`.

Both train the same 36 evolved graphs from the same weights, on the same batches of 256 at the same rates. The
PyTorch loop has its data resident and dense, each layer's weights in one matrix, and fused Adam. A group's time is
all of its work: laying out, shuffling, warming up, capturing, the epoch, and fetching the weights.
"""

import argparse
import threading
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from catneuro.data.rows import Rows
from catneuro.genome.lowering import Lowering
from catneuro.genome.program import Input, Linear, Program, Weights, mlp
from catneuro.search.evolution import Evolution, Trial
from catneuro.search.settings import SearchSettings
from catneuro.training.kernel.step import KernelStep
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro.training.torch_step import TorchStep, forward, grouped
from catneuro.training.trainer import Course, GroupTrainer, Trainer
from catneuro.training.weights import initial_weights

# The dissertation's task: 72 dense inputs in eight units, and 56 soft targets.
INPUTS = tuple(Input(f"unit{index}", width) for index, width in enumerate((9, 11, 1, 9, 11, 7, 12, 12)))
OUTPUTS, BATCH, ROWS, HELD_OUT = 56, 256, 91_136, 10_000
COURSE, TRAIN = Course(1, 0.005, BATCH), np.arange(ROWS)


def made_up_task(rng: np.random.Generator) -> Rows:
    dense = rng.standard_normal((ROWS + HELD_OUT, 72), np.float32)
    data = Rows.of(dense)
    program = mlp(INPUTS, (24, 24), OUTPUTS)
    odds = np.exp(8 * KernelStep(program, initial_weights(program, rng), "squared").predict(data))
    return data._replace(targets=odds / odds.sum(1, keepdims=True))


def evolved_programs(rng: np.random.Generator) -> list[Program]:
    """A population after twelve generations of drift."""
    lower = Lowering(INPUTS, OUTPUTS, 200, 30_000)
    evolution = Evolution(SearchSettings(brood=1), lower, 0)
    for _ in range(12):
        evolution.tell([Trial(each.number, each.assembly, 1 + rng.random(), 1) for each in evolution.ask()])
    return [lower(candidate.assembly) for candidate in evolution.ask()]


class TunedTorch:
    def __init__(self, program: Program, weights: Weights, device: str) -> None:
        self.program, arrays = program, dict(weights)
        for op in program.ops:
            if isinstance(op, Linear):
                arrays[op.key("matrix")] = np.vstack([arrays.pop(op.key(source)) for source in op.sources])
        self.tensors = {
            name: torch.tensor(a, device=device, requires_grad=name not in program.statistics)
            for name, a in arrays.items()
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
        order = torch.from_numpy(batches.ravel()).to(inputs.device)
        for x, y, rate in zip(inputs[order].split(BATCH), targets[order].split(BATCH), rates.tolist(), strict=True):
            self.optimiser.param_groups[0]["lr"] = rate
            self.optimiser.zero_grad()
            self.loss(x, y, True).backward()
            self.optimiser.step()


def by_kernel(data: Rows, programs: list[Program], weights: list[Weights]) -> list[Weights]:
    steps, stop = [KernelStep(*pair, "divergence") for pair in zip(programs, weights, strict=True)], threading.Event()
    return [Trainer(step, data, TRAIN, COURSE, np.random.default_rng(at), stop).run() for at, step in enumerate(steps)]


def as_group(data: Rows, programs: list[Program], weights: list[Weights], device: str) -> list[Weights]:
    steps = [TorchStep(*pair, "divergence", device) for pair in zip(programs, weights, strict=True)]
    rngs = list(map(np.random.default_rng, range(len(steps))))
    trainer = GroupTrainer(steps, data, TRAIN, [COURSE] * len(steps), rngs, threading.Event())
    return [trained for trained, _ in trainer.run_all()]


def calls_per_update(data: Rows, programs: list[Program], weights: list[Weights]) -> int:
    """Of PyTorch, leaving out views. On a GPU each is a kernel, or at times two."""
    calls = []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(
            self, function: Callable, types: tuple, args: tuple = (), kwargs: dict | None = None
        ) -> object:
            calls.append(not function.is_view)
            return function(*args, **(kwargs or {}))

    group = grouped([TorchStep(*pair, "divergence") for pair in zip(programs, weights, strict=True)])
    group.train(data, np.zeros((1, len(programs), BATCH), int), np.zeros((1, len(programs))), [0] * len(programs))
    with Counting():
        group.step()
    return sum(calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="Train all as one group there: cuda, or cpu to try the same code.")
    group_on = parser.parse_args().device
    device = group_on or "cpu"
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    data, programs = made_up_task(rng), evolved_programs(rng)
    weights = [initial_weights(program, rng) for program in programs]
    inputs, targets = torch.tensor(data.dense, device=device), torch.tensor(data.targets, device=device)
    rates = COURSE.rates((np.arange(ROWS // BATCH) + 0.5) / (ROWS // BATCH))

    def ours(count: int) -> list[Weights]:
        chosen = data, programs[:count], weights[:count]
        return as_group(*chosen, device) if group_on else by_kernel(*chosen)

    def theirs(count: int) -> list[TunedTorch]:
        loops = [TunedTorch(*pair, device) for pair in zip(programs[:count], weights, strict=False)]
        for at, loop in enumerate(loops):
            loop.train(inputs, targets, np.random.default_rng(at).permutation(TRAIN).reshape(-1, BATCH), rates)
        return loops

    def now() -> float:
        if device == "cpu":
            return time.process_time()
        torch.cuda.synchronize(device)
        return time.perf_counter()

    ours(1 if device == "cpu" else len(programs)), theirs(1)  # these compile, and load the GPU's kernels and data
    began, trained, middle, loops, ended = now(), ours(len(programs)), now(), theirs(len(programs)), now()
    held_out, sizes = np.arange(ROWS, data.size), [program.weight_count for program in programs]
    our_losses = [KernelStep(*pair, "divergence").loss(data, held_out) for pair in zip(programs, trained, strict=True)]
    their_losses = [loop.loss(inputs[ROWS:], targets[ROWS:], False).item() for loop in loops]

    print(f"{len(programs)} graphs of {min(sizes):,} to {max(sizes):,} weights, one epoch of {ROWS:,} rows each")
    name, unit = "The group" if group_on else "The kernel", "CPU-second" if device == "cpu" else "second"
    for who, spent, losses in ((name, middle - began, our_losses), ("PyTorch", ended - middle, their_losses)):
        speed = f"{len(programs) * ROWS / spent:,.0f} rows per {unit}"
        print(f"{who}: {spent:.2f} s, {speed}, mean held-out loss {np.mean(losses):.4f}")
    print(f"{name} is {(ended - middle) / (middle - began):.1f} times as fast")
    if group_on:
        alone = sum(calls_per_update(data, [program], [each]) for program, each in zip(programs, weights, strict=True))
        together, tenfold = (calls_per_update(data, programs * copies, weights * copies) for copies in (1, 10))
        print(f"Calls for one update: {together} together, {alone:,} one at a time, {tenfold} for ten times as many")


if __name__ == "__main__":
    main()
