"""Our training beside a tuned one-at-a-time PyTorch loop: the fused kernel on one
thread, or a group on a `--device`.

Both train the same 36 evolved graphs from the same weights, on the same batches of 256
at the same rates. The PyTorch loop has its data resident and dense, each layer's
weights in one matrix, and fused Adam. A group's time is all of its work: laying out,
shuffling, warming up, capturing, the epoch, and fetching the weights.
"""

import argparse
import functools
import threading
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from catneuro.data.rows import Rows
from catneuro.genome.lowering import Lowering
from catneuro.genome.perceptron import mlp
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input, Weights
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import LEAKY_SLOPE, Activate
from catneuro.ops.dense import Linear
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.ranking import Score
from catneuro.training.group.member import GroupMember, grouped
from catneuro.training.kernel.step import KernelStep
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro.training.trainer import GroupTrainer, Trainer, TrainingPlan

# The dissertation's task: 72 dense inputs in eight units, and 56 soft targets.
INPUTS = tuple(
    Input(f"unit{index}", (width,))
    for index, width in enumerate((9, 11, 1, 9, 11, 7, 12, 12))
)
OUTPUTS = 56
BATCH = 256
ROWS = 91_136
HELD_OUT = 10_000
COURSE = TrainingPlan(1, 0.005, BATCH)
TRAIN = np.arange(ROWS)


def made_up_task(rng: np.random.Generator) -> Rows:
    dense = rng.standard_normal((ROWS + HELD_OUT, 72), np.float32)
    data = Rows.of(dense)
    network = mlp(INPUTS, (24, 24), OUTPUTS)
    odds = np.exp(
        8 * KernelStep(network, initial_weights(network, rng), "squared").predict(data)
    )
    return data._replace(targets=odds / odds.sum(1, keepdims=True))


def evolved_networks(rng: np.random.Generator) -> list[Network]:
    """A population after twelve generations of drift."""
    lower = Lowering(INPUTS, OUTPUTS, 200, 30_000)
    evolution = graph_evolution(SearchSettings(brood=1), lower, 0)
    for _ in range(12):
        for each in evolution.ask_generation():
            evolution.tell(each.number, Score((1 + rng.random(), 1)))
    return [lower(candidate.assembly) for candidate in evolution.ask_generation()]


class TunedTorch:
    def __init__(self, network: Network, weights: Weights, device: str) -> None:
        self.network = network
        arrays = dict(weights)
        for op in network.ops:
            if isinstance(op, Linear):
                arrays[op.key("matrix")] = np.vstack(
                    [arrays.pop(op.key(source)) for source in op.sources]
                )
        self.tensors = {
            name: torch.tensor(
                a, device=device, requires_grad=name not in network.statistics
            )
            for name, a in arrays.items()
        }
        learned = [tensor for tensor in self.tensors.values() if tensor.requires_grad]
        self.optimiser = torch.optim.Adam(
            learned, betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=True
        )

    def _forward(
        self, op: Op, sources: list[torch.Tensor], training: bool
    ) -> torch.Tensor:
        """By bare functions, which are quicker than modules."""
        x = sources[0]
        if isinstance(op, Activate):
            if op.function == "leaky_relu":
                return functional.leaky_relu(x, LEAKY_SLOPE)
            return getattr(torch if op.function == "tanh" else functional, op.function)(
                x
            )
        if isinstance(op, Multiply):
            return x * sources[1]
        if isinstance(op, Merge):
            padded = (
                functional.pad(each, (at, op.width - at - each.shape[1]))
                for each, at in zip(sources, op.offsets, strict=True)
            )
            return functools.reduce(torch.add, padded)
        assert isinstance(op, Normalise)
        gain, bias = (self.tensors[op.key(part)] for part in ("gain", "bias"))
        if op.over == "layer":
            return functional.layer_norm(x, gain.shape, gain, bias)
        mean, variance = (self.tensors[op.key(part)] for part in ("mean", "variance"))
        return functional.batch_norm(x, mean, variance, gain, bias, training)

    def loss(
        self, inputs: torch.Tensor, targets: torch.Tensor, training: bool
    ) -> torch.Tensor:
        names = tuple(unit.name for unit in INPUTS)
        values = dict(
            zip(names, inputs.split([unit.width for unit in INPUTS], 1), strict=True)
        )
        for op in self.network.ops:
            sources = (
                [inputs]
                if op.sources == names and isinstance(op, Linear)
                else [values[n] for n in op.sources]
            )
            if isinstance(op, Linear):
                x = sources[0] if len(sources) == 1 else torch.cat(sources, 1)
                matrix = self.tensors[op.key("matrix")]
                values[op.name] = (
                    torch.addmm(self.tensors[op.key("bias")], x, matrix)
                    if op.bias
                    else x @ matrix
                )
            else:
                values[op.name] = self._forward(op, sources, training)
        return functional.cross_entropy(values[op.name], targets)

    def train(
        self,
        inputs: torch.Tensor,
        targets: torch.Tensor,
        batches: np.ndarray,
        rates: np.ndarray,
    ) -> None:
        order = torch.from_numpy(batches.ravel()).to(inputs.device)
        for x, y, rate in zip(
            inputs[order].split(BATCH),
            targets[order].split(BATCH),
            rates.tolist(),
            strict=True,
        ):
            self.optimiser.param_groups[0]["lr"] = rate
            self.optimiser.zero_grad()
            self.loss(x, y, True).backward()
            self.optimiser.step()


def by_kernel(
    data: Rows, networks: list[Network], weights: list[Weights]
) -> list[Weights]:
    steps = [
        KernelStep(*pair, "divergence") for pair in zip(networks, weights, strict=True)
    ]
    stop = threading.Event()
    return [
        Trainer(step, data, TRAIN, COURSE, np.random.default_rng(at), stop).run()
        for at, step in enumerate(steps)
    ]


def as_group(
    data: Rows, networks: list[Network], weights: list[Weights], device: str
) -> list[Weights]:
    steps = [
        GroupMember(*pair, "divergence", device)
        for pair in zip(networks, weights, strict=True)
    ]
    rngs = list(map(np.random.default_rng, range(len(steps))))
    trainer = GroupTrainer(
        steps, data, TRAIN, [COURSE] * len(steps), rngs, threading.Event()
    )
    return [trained for trained, _ in trainer.run_all()]


def calls_per_update(
    data: Rows, networks: list[Network], weights: list[Weights]
) -> int:
    """Of PyTorch, leaving out views. On a GPU each is a kernel, or at times two."""
    calls = []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(
            self,
            function: Callable,
            types: tuple,
            args: tuple = (),
            kwargs: dict | None = None,
        ) -> object:
            calls.append(not function.is_view)
            return function(*args, **(kwargs or {}))

    group = grouped(
        [
            GroupMember(*pair, "divergence")
            for pair in zip(networks, weights, strict=True)
        ]
    )
    group.train(
        data,
        np.zeros((1, len(networks), BATCH), int),
        np.zeros((1, len(networks))),
        [0] * len(networks),
    )
    with Counting():
        group.step()
    return sum(calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device",
        help="Train all as one group there: cuda, or cpu to try the same code.",
    )
    group_on = parser.parse_args().device
    device = group_on or "cpu"
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    data = made_up_task(rng)
    networks = evolved_networks(rng)
    weights = [initial_weights(network, rng) for network in networks]
    inputs = torch.tensor(data.dense, device=device)
    targets = torch.tensor(data.targets, device=device)
    rates = COURSE.rates((np.arange(ROWS // BATCH) + 0.5) / (ROWS // BATCH))

    def ours(count: int) -> list[Weights]:
        chosen = data, networks[:count], weights[:count]
        return as_group(*chosen, device) if group_on else by_kernel(*chosen)

    def theirs(count: int) -> list[TunedTorch]:
        loops = [
            TunedTorch(*pair, device)
            for pair in zip(networks[:count], weights, strict=False)
        ]
        for at, loop in enumerate(loops):
            loop.train(
                inputs,
                targets,
                np.random.default_rng(at).permutation(TRAIN).reshape(-1, BATCH),
                rates,
            )
        return loops

    def now() -> float:
        if device == "cpu":
            return time.process_time()
        torch.cuda.synchronize(device)
        return time.perf_counter()

    # these compile, and load the GPU's kernels and data
    ours(1 if device == "cpu" else len(networks)), theirs(1)
    began = now()
    trained = ours(len(networks))
    middle = now()
    loops = theirs(len(networks))
    ended = now()
    held_out = np.arange(ROWS, data.size)
    sizes = [network.weight_count for network in networks]
    our_losses = [
        KernelStep(*pair, "divergence").loss(data, held_out)
        for pair in zip(networks, trained, strict=True)
    ]
    their_losses = [
        loop.loss(inputs[ROWS:], targets[ROWS:], False).item() for loop in loops
    ]

    print(
        f"{len(networks)} graphs of {min(sizes):,} to {max(sizes):,} weights, one epoch"
        f" of {ROWS:,} rows each"
    )
    name = "The group" if group_on else "The kernel"
    unit = "CPU-second" if device == "cpu" else "second"
    for who, spent, losses in (
        (name, middle - began, our_losses),
        ("PyTorch", ended - middle, their_losses),
    ):
        speed = f"{len(networks) * ROWS / spent:,.0f} rows per {unit}"
        print(
            f"{who}: {spent:.2f} s, {speed}, mean held-out loss {np.mean(losses):.4f}"
        )
    print(f"{name} is {(ended - middle) / (middle - began):.1f} times as fast")
    if group_on:
        alone = sum(
            calls_per_update(data, [network], [each])
            for network, each in zip(networks, weights, strict=True)
        )
        together, tenfold = (
            calls_per_update(data, networks * copies, weights * copies)
            for copies in (1, 10)
        )
        print(
            f"Calls for one update: {together} together, {alone:,} one at a time,"
            f" {tenfold} for ten times as many"
        )


if __name__ == "__main__":
    main()
