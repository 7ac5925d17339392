import os
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from catneuro.runs.checkpoint import Checkpoint, Saved
from catneuro.runs.errors import RunError
from catneuro.runs.folder import RunFolder


def opened(folder):
    return Checkpoint(RunFolder(folder), TypeAdapter(list[int]))


def state(generation, kept):
    return Saved(
        str(generation),
        list(range(3 * generation)),
        {n: {"w": np.full(2, n, "f4")} for n in kept},
    )


def plain(saved):
    return saved and (
        saved.evolution,
        saved.records,
        {n: each["w"].tolist() for n, each in saved.weights.items()},
    )


@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 6)), st.sampled_from([0, 1, 2, None])),
        max_size=8,
    )
)
def test_a_save_that_fails_at_any_write_leaves_the_one_before(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("run")
    last = None
    generation = 1
    checkpoint = opened(folder)
    for kept, failing in steps:
        syncs = [OSError() if count == failing else None for count in range(3)]
        with mock.patch.object(os, "fsync", side_effect=syncs):
            try:
                checkpoint.save(generation, state(generation, kept), 0.0)
                last = state(generation, kept)
                generation = generation + 1
            except OSError:
                (checkpoint := opened(folder)).load()
        assert plain(opened(folder).load()) == plain(last)


def test_weights_are_written_once_and_removed_with_their_last_use(tmp_path):
    checkpoint = opened(tmp_path)
    for generation, kept in enumerate([{0, 1}, {1, 2}, {1, 3}, {1, 3}]):
        checkpoint.save(generation, state(generation, kept), 0.0)
    files = {
        path.name: list(RunFolder(path.parent).load(path.name)[0])
        for path in tmp_path.glob("search/weights-*")
    }
    assert files == {
        "weights-0.safetensors": ["0:w", "1:w"],
        "weights-2.safetensors": ["3:w"],
    }


@pytest.mark.parametrize("name", ["records.jsonl", "weights-1.safetensors"])
@pytest.mark.parametrize(
    "harm",
    [os.remove, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 5)],
)
def test_a_part_that_is_missing_or_cut_is_named(tmp_path, name, harm):
    opened(tmp_path).save(1, state(1, {0}), 0.0)
    harm(tmp_path / "search" / name)
    with pytest.raises(RunError, match="damaged"):
        opened(tmp_path).load()
