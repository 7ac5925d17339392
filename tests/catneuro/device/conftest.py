import shutil
import subprocess

import numpy as np
import pytest

from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops import sound
from catneuro.ops.activation import Activate
from catneuro.ops.builder import Builder
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.merge import Multiply
from catneuro.ops.norm import Normalise, StandardiseChannels
from catneuro.ops.pooling import GlobalPool, Pool
from catneuro.ops.recurrent import GRU

ACTIVATIONS = ["relu", "relu", "relu", "silu", "tanh", "elu", "leaky_relu", "sigmoid"]


@pytest.fixture(autouse=True)
def _on_one_thread(one_torch_thread):
    pass


def _stage(builder, value, name, rng):
    channels, *lengths = builder.types[value[0]].shape
    kernel = (int(rng.choice([1, 3, 5])),) * len(lengths)
    depthwise = bool(rng.integers(2))
    width = (
        channels * int(rng.integers(1, 3)) if depthwise else int(rng.integers(2, 11))
    )
    stride, dilation = map(int, rng.integers(1, 3, 2))
    convolve = Convolve.padded(
        name, value, width, kernel, stride, dilation, depthwise=depthwise, norm=True
    )
    new = builder.add(convolve)
    new = builder.add(Activate(f"{name}.a", new, str(rng.choice(ACTIVATIONS))))
    if stride == 1 and rng.integers(2):
        new = builder.sum(f"{name}.sum", [new, value])
    if min(builder.types[new[0]].shape[1:]) > 3 and rng.integers(2):
        window = (2,) * len(lengths)
        function = str(rng.choice(["max", "mean"]))
        new = builder.add(Pool(f"{name}.pool", new, function, window, window))
    return new


def _head(builder, value, rng):
    way = rng.integers(4)
    if way == 0 and len(builder.types[value[0]].shape) == 2:
        return builder.add(GRU("gru", value, 5))
    if way == 1:
        return builder.flat(value)
    return builder.add(GlobalPool("head", value, str(rng.choice(["max", "mean"]))))


def _perceptron(builder, parts, rng):
    for layer in range(3):
        value = builder.add(Linear(f"l{layer}", parts, int(rng.integers(12, 30))))
        value = builder.add(Activate(f"a{layer}", value, str(rng.choice(ACTIVATIONS))))
        if rng.integers(2):
            gate = builder.add(Linear(f"g{layer}", parts, builder.size(value)))
            value = builder.add(Multiply(f"m{layer}", value + gate))
        value = builder.add(Dropout(f"d{layer}", value, 0.1))
        over = str(rng.choice(["batch", "layer"]))
        parts = (*builder.add(Normalise(f"n{layer}", value, over)), parts[-1])
    return parts


@pytest.fixture(scope="session")
def random_model():
    """By turns: a series, a picture, sound, a perceptron, and a pruned one."""

    def make(seed):
        rng = np.random.default_rng(seed)
        sort = seed % 5
        inputs = [Input("x", [(3, 40), (2, 12, 13), (1, 600), (9,), (20,)][sort])]
        if sort > 2:
            inputs.append(Input("z", (4,)))
        builder = Builder(inputs)
        value = tuple(each.name for each in inputs)
        if sort == 2:
            value = builder.add(sound.PowerSpectrum("s", value, 64, 32))
            value = builder.add(sound.MelBands("m", value, 8, 8000))
            value = builder.add(sound.Log("log", value))
        if sort > 2:
            value = _perceptron(builder, value, rng)
        else:
            value = builder.add(StandardiseChannels("standard", value))
            for stage in range(3):
                value = _stage(builder, value, f"c{stage}", rng)
            value = _head(builder, value, rng)
        builder.add(Linear("output", value, 4))
        network = builder.network()
        weights = {
            key: array
            + rng.uniform(0, 0.2, array.shape).astype("f4") * (array.ndim == 1)
            for key, array in initial_weights(network, rng).items()
        }
        if sort == 4:
            network = network.thinned(0.3)
            kept = rng.permutation(network.connection_count) < network.kept
            weights |= network.scattered(kept * network.gathered(weights))
        rows = rng.standard_normal((64, *network.input_shape), np.float32)
        return network, weights, rows

    return make


@pytest.fixture
def compiled(tmp_path):
    """Builds a program with every warning as an error, and with the sanitizers."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler on PATH")

    def build(files, *sources, compiler=("cc", "-std=c99", "-pedantic")):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        checks = ["-Wall", "-Wextra", "-Werror", "-fno-sanitize-recover=all"]
        checks.append("-fsanitize=address,undefined")
        command = [*compiler, *checks, *sources, "-o", "program"]
        subprocess.run(command, cwd=tmp_path, check=True)

        def run(rows=()):
            text = "\n".join(",".join(map(str, row.ravel())) for row in rows)
            return subprocess.check_output([tmp_path / "program"], input=text.encode())

        return run

    return build
