"""The stated flash and RAM, held to a linked build that runs in QEMU."""

import json

import numpy as np
import pytest

from benchmarks import cortex_m4
from catneuro.export.c_source import all_routines, c_files
from catneuro.export.onnx_graph import to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.whole_model import WholeModel
from catneuro.network.c.routine import SIZES_FILE
from catneuro.training.int8 import quantised

pytestmark = pytest.mark.skipif(
    bool(cortex_m4.missing_tools()), reason="there is no ARM compiler, or no QEMU"
)


def test_the_stored_sizes_are_those_of_todays_routines():
    stored = json.loads(SIZES_FILE.read_text())
    measured = cortex_m4.routine_sizes(all_routines())
    assert stored.keys() == measured.keys()
    np.testing.assert_allclose([*stored.values()], [*measured.values()], 0.1, 8)


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("seed", range(10, 15))
def test_stated_sizes_are_never_under_and_little_over(seed, int8, random_model):
    network, weights, rows = random_model(seed)
    if int8:
        network, weights = quantised(network, weights, rows)
    files, stated = c_files(WholeModel(network, weights, {}))
    measured = cortex_m4.measure(files, rows, 4)
    assert measured.flash <= stated.flash <= 1.1 * measured.flash
    assert measured.ram <= stated.ram <= 1.1 * measured.ram
    (expected,) = session_of(to_onnx(network, weights, {})).run(None, {"input": rows})
    assert np.quantile(np.abs(measured.outputs - expected), 0.95) < 1e-4
