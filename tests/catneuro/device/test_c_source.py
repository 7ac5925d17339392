"""The C export, built by the host's compiler and held to ONNX Runtime."""

import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from scipy.special import softmax

from catneuro import CATNeuroError
from catneuro.export.c_source import c_files
from catneuro.export.device import device_cost
from catneuro.export.onnx_graph import to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.whole_model import WholeModel
from catneuro.network.module import NetworkModule
from catneuro.training.int8 import quantised

CLASSES = {"classes": ["a", "b", "c", "d"]}


def onnx_logits(network, weights, rows):
    return session_of(to_onnx(network, weights, {})).run(None, {"input": rows})[0]


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_c_agrees_with_onnx_and_pytorch(seed, int8, random_model, compiled):
    network, weights, rows = random_model(seed)
    foreseen = device_cost(network, int8, probabilities="softmax")
    exact = NetworkModule(network, weights).eval()(torch.tensor(rows)).detach().numpy()
    if int8:
        network, weights = quantised(network, weights, rows)
    logits = onnx_logits(network, weights, rows)
    assert (
        np.abs(logits - exact).mean() < (0.04 if int8 else 1e-5) * np.abs(exact).mean()
    )

    files, cost = c_files(WholeModel(network, weights, CLASSES))
    printed = compiled(files, "model.c", "example.c")(rows)
    differences = np.array(printed.split(), float).reshape(-1, 4) - softmax(logits, 1)
    # In int8, a sum that lies halfway between two bytes may fall either way.
    assert np.quantile(np.abs(differences), 0.95 if int8 else 1) < 1e-5
    assert 0.97 * foreseen.flash <= cost.flash <= foreseen.flash
    assert (cost.ram, cost.macs) == (foreseen.ram, foreseen.macs)


@pytest.mark.parametrize("seed", [3, 4])
def test_int8_and_pruning_shrink_both_files(seed, random_model):
    network, weights, rows = random_model(seed)
    forms = [(network, weights), quantised(network, weights, rows)]
    if network.kept:
        forms.insert(0, (replace(network, kept=None), weights))
    flash = [c_files(WholeModel(*each, {}))[1].flash for each in forms]
    sizes = [len(to_onnx(*each, {})) for each in forms]
    assert (np.diff(flash) < -1000).all() and (np.diff(sizes) < -1000).all()


def test_the_onnx_file_has_nothing_that_only_training_needs(random_model):
    for seed in range(5):
        network, weights, _ = random_model(seed)
        for node in onnx.load_from_string(to_onnx(network, weights, {})).graph.node:
            assert node.op_type not in ("Identity", "BatchNormalization", "Dropout")
            assert len(node.input) > 1 or node.op_type not in ("Concat", "Sum")


def test_two_models_with_any_names_in_them_link_into_one_cpp_program(
    random_model, compiled
):
    if not shutil.which("c++"):
        pytest.skip("there is no C++ compiler on PATH")
    names = ['*/ "\\\n#error', "??/", "Größe", "größe"]
    columns = [{"name": name, "kind": "category", "codes": {name: 1}} for name in names]
    first = WholeModel(*random_model(3)[:2], {"classes": names, "columns": columns})
    second = WholeModel(*random_model(0)[:2], CLASSES | {"offsets": [0, 0, 50, 0]})
    program = r"""
    #include <cstdio>
    #include "first.h"
    #include "second.h"
    int main() {
        const char *names[] = FIRST_OUTPUT_NAMES;
        static float x[FIRST_INPUTS + SECOND_CHANNELS * SECOND_LENGTH], y[4];
        first_predict(x, y);
        second_predict(x, y);
        for (const char *name : names) std::printf("%s|", name);
        std::printf("%d %d", FIRST_OUT_GROE_2, second_label(y));
    }
    """
    files = c_files(first, "first")[0] | c_files(second, "second")[0]
    files["main.cpp"] = program.encode()
    run = compiled(files, "main.cpp", "first.c", "second.c", compiler=("c++", "-xc++"))
    assert run().decode() == "|".join([*names, "3 2"])
    with pytest.raises(CATNeuroError, match="cannot be called"):
        c_files(first, "../first")
