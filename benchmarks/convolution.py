"""The convolutional kernel beside a tuned PyTorch loop, on one thread.

Both train hand-made depthwise-separable networks of up to 2,000 and 10,000 weights, on
made-up inputs with the shapes of four data sets. PyTorch has its data resident and
channels last, ReLU in place, fused AdamW, and no loader. The two take turns, and each
is given its best CPU time.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from catneuro.data.rows import Rows
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input, Shape
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import Linear
from catneuro.ops.pooling import GlobalPool
from catneuro.training.kernel.convolutional.step import ConvolutionalStep
from catneuro.training.kernel.simd import LANES
from catneuro.training.step import ADAM_BETAS

# The shape of a row, and the number of classes.
TASKS: dict[str, tuple[Shape, int]] = {
    "motion sensors": ((6, 128), 6),
    "spoken words": ((10, 49), 40),
    "digits": ((1, 28, 28), 10),
    "colour pictures": ((3, 32, 32), 10),
}
WEIGHT_LIMITS = (2_000, 10_000)
ROWS = 2_048
RATE = 0.01
DECAY = 0.03


def separable_network(shape: Shape, classes: int, width: int) -> Network:
    """A strided convolution, three separable blocks, the mean, and a dense layer."""
    is_series = len(shape) == 2
    ops: list[Op] = []

    def add(channels: int, size: int, stride: int, depthwise: bool = False) -> None:
        name = f"c{len(ops)}"
        sources = (ops[-1].name if ops else "x",)
        kernel = (size,) * (len(shape) - 1)
        convolution = Convolve.padded(
            name, sources, channels, kernel, stride, depthwise=depthwise, norm=True
        )
        ops.extend([convolution, Activate(f"{name}.a", (name,), "relu")])

    widths = [width, width * 3 // 2, width * 2, width * 2]
    add(width, 5 if is_series else 3, stride=2)
    for block, stride in enumerate((2, 1, 2)):
        add(widths[block], 9 if is_series else 3, stride, depthwise=True)
        add(widths[block + 1], 1, stride=1)
    ops.append(GlobalPool("mean", (ops[-1].name,), "mean"))
    ops.append(Linear("output", ("mean",), classes))
    return Network((Input("x", shape),), tuple(ops))


def widest(shape: Shape, classes: int, limit: int) -> Network:
    width = 2
    while separable_network(shape, classes, width + 1).weight_count <= limit:
        width += 1
    return separable_network(shape, classes, width)


def torch_network(network: Network) -> nn.Module:
    """A series is a picture of height 1, since only those can have channels last."""
    layers: list[nn.Module] = []
    for op, inputs in network.typed_ops():
        channels = inputs[0].shape[0]
        if isinstance(op, Convolve):
            convolution = nn.Conv2d(
                channels,
                op.channels,
                kernel_size=(1, *op.kernel)[-2:],
                stride=(1, *op.stride)[-2:],
                padding=(0, *op.padding)[-2:],
                groups=op.groups(inputs),
                bias=False,
            )
            layers += [convolution, nn.BatchNorm2d(op.channels), nn.ReLU(inplace=True)]
        elif isinstance(op, Linear):
            head = nn.Linear(channels, op.width)
            layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), head]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def torch_epoch(network: Network, data: Rows, batches: np.ndarray) -> Callable:
    module = torch_network(network)
    optimiser = torch.optim.AdamW(
        module.parameters(), RATE, ADAM_BETAS, weight_decay=DECAY, fused=True
    )
    channels, *_, width = network.input_shape
    x = torch.tensor(data.dense).view(data.size, channels, -1, width)
    x = x.contiguous(memory_format=torch.channels_last)
    labels = torch.tensor(data.targets.argmax(1))

    def epoch() -> None:
        for rows in torch.tensor(batches):
            optimiser.zero_grad()
            nn.functional.cross_entropy(module(x[rows]), labels[rows]).backward()
            optimiser.step()

    return epoch


def kernel_epoch(network: Network, data: Rows, batches: np.ndarray) -> Callable:
    weights = initial_weights(network, np.random.default_rng(0))
    step = ConvolutionalStep(network, weights, "divergence")
    return lambda: step.train(data, batches, np.full(len(batches), RATE), DECAY)


def made_up_rows(shape: Shape, classes: int, rng: np.random.Generator) -> Rows:
    dense = rng.standard_normal((ROWS, np.prod(shape)), np.float32)
    targets = np.eye(classes, dtype=np.float32)[rng.integers(classes, size=ROWS)]
    return Rows.of(dense, targets)


def cpu_seconds(function: Callable) -> float:
    began = time.process_time()
    function()
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(0)
    batches = rng.integers(ROWS, size=(ROWS // options.batch, options.batch))

    capability = torch.backends.cpu.get_cpu_capability()
    print(f"Rows per CPU-second. The kernel has {LANES} lanes; PyTorch, {capability}.")
    print("| Input | Weights | Multiply-adds | PyTorch | Kernel | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    ratios = []
    for name, (shape, classes) in TASKS.items():
        data = made_up_rows(shape, classes, rng)
        for limit in WEIGHT_LIMITS:
            network = widest(shape, classes, limit)
            epochs = [
                each(network, data, batches) for each in (torch_epoch, kernel_epoch)
            ]
            times = [list(map(cpu_seconds, epochs)) for _ in range(options.repeats)]
            theirs, ours = batches.size / np.min(times, axis=0)
            ratios.append(ours / theirs)
            cost = network.cost
            print(
                f"| {name}, {' x '.join(map(str, shape))} | {cost.weights:,}"
                f" | {cost.macs:,} | {theirs:,.0f} | {ours:,.0f} | {ratios[-1]:.1f} |"
            )
    print(f"The geometric mean is {statistics.geometric_mean(ratios):.1f} times.")


if __name__ == "__main__":
    main()
