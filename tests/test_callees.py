import gc

import numpy as np
import pytest
from numba.core import event

from catneuro_base.jit import compiled, inlined


@inlined
def scaled(value, factor=2):
    if value < 0:
        raise ValueError("It is negative.")
    return value * factor


@compiled
def ones(count):
    return np.ones(count)


def caller(narrow):
    return scaled(narrow[0]) + scaled(3) + scaled(4, factor=10) + ones(2).sum()


def test_a_callee_gets_no_machine_code_until_python_calls_it():
    function = compiled(caller)
    assert function(np.array([2**30], np.int32)) == 2**31 + 6 + 40 + 2
    assert not scaled.signatures
    assert scaled(5) == 10
    assert gc.isenabled()


def test_cached_code_brings_its_callees_and_their_errors():
    compiled(caller)(np.array([1], np.int32))
    loaded = compiled(caller)
    with event.install_recorder("numba:compile") as compilations:
        assert loaded(np.array([1], np.int32)) == 50
    assert not compilations.buffer
    with pytest.raises(ValueError, match="negative"):
        loaded(np.array([-1], np.int32))
