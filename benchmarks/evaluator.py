"""Training networks of flat values, beside a tuned one-at-a-time PyTorch loop.

Ours is the table kernel on one thread, or with `--device` a group. Both sides train the
same 36 evolved graphs from the same weights, on the same batches of 256 at the same
rates. The PyTorch loop has its data resident and dense, each layer's weights in one
matrix, and fused Adam. A group's time is all of its work: laying out, shuffling,
warming up, capturing, the epoch, and fetching the weights.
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
from catneuro.training.device import using
from catneuro.training.group.member import GroupMember, grouped
from catneuro.training.kernel.simd import LANES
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
PLAN = TrainingPlan(1, 0.005, BATCH)
TRAIN = np.arange(ROWS)

Start = tuple[Network, Weights]


def made_up_task(rng: np.random.Generator) -> Rows:
    dense = rng.standard_normal((ROWS + HELD_OUT, 72), np.float32)
    data = Rows.of(dense)
    network = mlp(INPUTS, (24, 24), OUTPUTS)
    teacher = KernelStep(network, initial_weights(network, rng), "squared")
    odds = np.exp(8 * teacher.predict(data))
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
    """One network in PyTorch, with as few calls as it can have."""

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
            home = torch if op.function == "tanh" else functional
            return getattr(home, op.function)(x)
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

    def _linear(self, op: Linear, sources: list[torch.Tensor]) -> torch.Tensor:
        x = sources[0] if len(sources) == 1 else torch.cat(sources, 1)
        matrix = self.tensors[op.key("matrix")]
        if op.bias:
            return torch.addmm(self.tensors[op.key("bias")], x, matrix)
        return x @ matrix

    def loss(
        self, inputs: torch.Tensor, targets: torch.Tensor, training: bool
    ) -> torch.Tensor:
        names = tuple(unit.name for unit in INPUTS)
        parts = inputs.split([unit.width for unit in INPUTS], 1)
        values = dict(zip(names, parts, strict=True))
        for op in self.network.ops:
            sources = [values[name] for name in op.sources]
            if not isinstance(op, Linear):
                values[op.name] = self._forward(op, sources, training)
            elif op.sources == names:
                values[op.name] = self._linear(op, [inputs])
            else:
                values[op.name] = self._linear(op, sources)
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


def by_kernel(data: Rows, starts: list[Start]) -> list[Weights]:
    trained = []
    for seed, start in enumerate(starts):
        step = KernelStep(*start, "divergence")
        rng = np.random.default_rng(seed)
        trained.append(Trainer(step, data, TRAIN, PLAN, rng, threading.Event()).run())
    return trained


def as_group(data: Rows, starts: list[Start], device: str) -> list[Weights]:
    steps = [GroupMember(*start, "divergence", device) for start in starts]
    rngs = [np.random.default_rng(seed) for seed in range(len(steps))]
    plans = [PLAN] * len(steps)
    trainer = GroupTrainer(steps, data, TRAIN, plans, rngs, threading.Event())
    return [weights for weights, _ in trainer.run_all()]


class CallCounter(TorchDispatchMode):
    """Counts PyTorch's calls, but not views. On a GPU each is a kernel, or two."""

    count = 0

    def __torch_dispatch__(
        self,
        function: Callable,
        types: tuple,
        args: tuple = (),
        kwargs: dict | None = None,
    ) -> object:
        self.count += not function.is_view
        return function(*args, **(kwargs or {}))


def calls_per_update(data: Rows, starts: list[Start]) -> int:
    count = len(starts)
    group = grouped([GroupMember(*start, "divergence") for start in starts])
    batches = np.zeros((1, count, BATCH), int)
    group.train(data, batches, np.zeros((1, count)), [0] * count)
    with using("cpu"), CallCounter() as counter:
        group.step()
    return counter.count


def by_torch(
    inputs: torch.Tensor, targets: torch.Tensor, starts: list[Start]
) -> list[TunedTorch]:
    updates = ROWS // BATCH
    rates = PLAN.rates((np.arange(updates) + 0.5) / updates)
    loops = [TunedTorch(*start, str(inputs.device)) for start in starts]
    for seed, loop in enumerate(loops):
        batches = np.random.default_rng(seed).permutation(TRAIN).reshape(-1, BATCH)
        loop.train(inputs, targets, batches, rates)
    return loops


def now(device: str) -> float:
    """CPU time; or on a GPU, the time once it has finished its work."""
    if device == "cpu":
        return time.process_time()
    torch.cuda.synchronize(device)
    return time.perf_counter()


def print_speed(who: str, seconds: float, losses: list[float]) -> None:
    speed = len(losses) * ROWS / seconds
    print(
        f"{who}: {seconds:.2f} s, {speed:,.0f} rows a second,"
        f" mean held-out loss {np.mean(losses):.4f}"
    )


def print_calls(data: Rows, starts: list[Start]) -> None:
    together = calls_per_update(data, starts)
    alone = sum(calls_per_update(data, [start]) for start in starts)
    tenfold = calls_per_update(data, 10 * starts)
    print(
        f"Calls for one update: {together} together, {alone:,} one at a time,"
        f" {tenfold} for ten times as many"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device",
        help="Train all as one group there: cuda, or cpu to try the same code.",
    )
    group_device = parser.parse_args().device
    device = group_device or "cpu"
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    data = made_up_task(rng)
    networks = evolved_networks(rng)
    starts = [(network, initial_weights(network, rng)) for network in networks]
    inputs = torch.tensor(data.dense, device=device)
    targets = torch.tensor(data.targets, device=device)
    ours = functools.partial(as_group, device=device) if group_device else by_kernel

    # These compile, and load a GPU's kernels and data.
    ours(data, starts[:1] if device == "cpu" else starts)
    by_torch(inputs, targets, starts[:1])
    began = now(device)
    trained = ours(data, starts)
    our_seconds = now(device) - began
    began = now(device)
    loops = by_torch(inputs, targets, starts)
    their_seconds = now(device) - began

    held_out = np.arange(ROWS, data.size)
    our_losses = [
        KernelStep(network, weights, "divergence").loss(data, held_out)
        for network, weights in zip(networks, trained, strict=True)
    ]
    their_losses = [
        loop.loss(inputs[ROWS:], targets[ROWS:], training=False).item()
        for loop in loops
    ]
    sizes = [network.weight_count for network in networks]
    name = "The group" if group_device else f"The kernel, with {LANES} lanes"
    print(
        f"{len(networks)} graphs of {min(sizes):,} to {max(sizes):,} weights, one epoch"
        f" of {ROWS:,} rows each"
    )
    print_speed(name, our_seconds, our_losses)
    print_speed("PyTorch", their_seconds, their_losses)
    print(f"Ours is {their_seconds / our_seconds:.1f} times as fast")
    if group_device:
        print_calls(data, starts)


if __name__ == "__main__":
    main()
