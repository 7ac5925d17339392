import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from policy.automata.rows import Rows

KEYS = st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1)


@given(st.lists(st.tuples(st.lists(KEYS, max_size=30), st.booleans()), max_size=8))
def test_a_stimulus_keeps_one_row_whether_it_comes_in_an_array_or_a_list(batches):
    rows = Rows()
    expected = {}
    for keys, as_array in batches * 2:
        found = rows.of(np.array(keys, np.int64) if as_array else keys)
        assert found.tolist() == [
            expected.setdefault(key, len(expected)) for key in keys
        ]


def test_integers_of_any_width_are_the_same_stimuli_and_never_wrap():
    rows = Rows()
    assert rows.of(np.array([-1, 5], np.int8)).tolist() == [0, 1]
    assert rows.of(np.array([2**64 - 1, 5], np.uint64)).tolist() == [2, 1]
    assert list(rows) == [-1, 5, 2**64 - 1]
