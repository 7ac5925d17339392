"""Trained networks as int8 and as C, on an emulated Cortex-M4.

For each data set it trains hand-made depthwise-separable networks, and prints the test
accuracy in float and in int8, how often the C gives ONNX Runtime's label, the stated
and the linked sizes, and the instructions for a multiply-add. A data set is an .npz
file with x_train, y_train, x_test and y_test.

`--peer module:function` measures other C beside ours. The function takes the int8
network and its weights, and returns files that define `model_predict`, and options for
the compiler.

`--routines` instead measures each C routine again, and stores its sizes in the package.
"""

import argparse
import json
import pkgutil
import threading
from pathlib import Path

import cortex_m4
import numpy as np
from convolution import separable_network, widest

from catneuro.data.rows import Rows
from catneuro.export.c_source import all_routines, c_files
from catneuro.export.onnx_graph import INPUT, to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.whole_model import WholeModel
from catneuro.network.c.routine import SIZES_FILE
from catneuro.network.network import Network
from catneuro.network.values import Input, Weights
from catneuro.network.weights import initial_weights
from catneuro.ops.norm import StandardiseChannels
from catneuro.training.int8 import quantised
from catneuro.training.kernel.convolutional.step import ConvolutionalStep
from catneuro.training.trainer import Trainer, TrainingPlan

TRAINING_ROWS = 180_000
EMULATED_ROWS = 2_000
ALIGNED_WIDTH = 8  # every layer's channels then divide by four, as SIMD code likes


def store_routine_sizes() -> None:
    sizes = cortex_m4.routine_sizes(all_routines())
    lines = [f" {json.dumps(name)}: {json.dumps(pair)}" for name, pair in sizes.items()]
    SIZES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def trained(network: Network, x: np.ndarray, y: np.ndarray) -> tuple[Network, Weights]:
    """With a first operation that standardises the raw channels."""
    shape = x.shape[1:]
    x = x.reshape(len(x), shape[0], -1).astype(np.float32)
    means = x.mean((0, 2))
    scales = x.std((0, 2))
    x = (x - means[:, None]) / scales[:, None]
    rows = Rows.of(x.reshape(len(x), -1), np.eye(y.max() + 1, dtype=np.float32)[y])
    rng = np.random.default_rng(0)
    plan = TrainingPlan(1, 0.02, 64, weight_decay=0.03, rows=TRAINING_ROWS)
    step = ConvolutionalStep(network, initial_weights(network, rng), "divergence")
    weights = Trainer(step, rows, np.arange(len(x)), plan, rng, threading.Event()).run()
    ops = (StandardiseChannels("x", ("raw",)), *network.ops)
    whole = Network((Input("raw", shape),), ops)
    return whole, weights | {"x/means": means, "x/scales": scales}


def labels(network: Network, weights: Weights, x: np.ndarray) -> np.ndarray:
    session = session_of(to_onnx(network, weights, {}))
    return session.run(None, {INPUT: x.astype(np.float32)})[0].argmax(1)


def report(network: Network, data: dict[str, np.ndarray], peer: str | None) -> None:
    network, weights = trained(network, data["x_train"], data["y_train"])
    sample = np.random.default_rng(0).permutation(data["x_train"])
    int8 = quantised(network, weights, sample)
    x = data["x_test"]
    expected = labels(*int8, x)
    in_float = np.mean(labels(network, weights, x) == data["y_test"])
    in_int8 = np.mean(expected == data["y_test"])
    print(f"  {network.weight_count:,} weights: {in_float:.2%}, in int8 {in_int8:.2%}")

    files, stated = c_files(WholeModel(*int8, {}))
    (classes,) = network.output_shape
    ours = cortex_m4.measure(files, x[:EMULATED_ROWS], classes)
    same = np.sum(ours.outputs.argmax(1) == expected[:EMULATED_ROWS])
    print(
        f"    ONNX Runtime's label on {same:,} of {len(ours.outputs):,} rows; flash"
        f" {ours.flash:,} (stated {stated.flash:,}); RAM {ours.ram:,} (stated"
        f" {stated.ram:,}); {ours.instructions / stated.macs:.2f} instructions a MAC"
    )
    if peer:
        files, options = pkgutil.resolve_name(peer)(*int8)
        theirs = cortex_m4.measure(files, x[:100], classes, options)
        same = np.sum(theirs.outputs.argmax(1) == expected[:100])
        print(
            f"    Of the peer's flash {ours.flash / theirs.flash:.2f}, RAM"
            f" {ours.ram / theirs.ram:.2f}, instructions"
            f" {ours.instructions / theirs.instructions:.2f}. Its label is the same on"
            f" {same} of 100 rows."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--peer", metavar="module:function")
    parser.add_argument("--routines", action="store_true")
    arguments = parser.parse_args()
    if missing := cortex_m4.missing_tools():
        parser.error(f"These are not on PATH: {', '.join(missing)}.")
    if arguments.routines:
        store_routine_sizes()
    for path in arguments.sets:
        print(path.stem)
        data = dict(np.load(path))
        shape = data["x_train"].shape[1:]
        classes = int(data["y_train"].max()) + 1
        networks = [widest(shape, classes, limit) for limit in (2_000, 10_000)]
        networks.append(separable_network(shape, classes, 2 * ALIGNED_WIDTH))
        for network in networks:
            report(network, data, arguments.peer)


if __name__ == "__main__":
    main()
