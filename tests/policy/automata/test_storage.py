import enum
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy.automata import Automaton, AutomatonError, Settings, Thresholds, storage

ATOMS = st.none() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
STIMULI = st.recursive(
    ATOMS,
    lambda parts: st.tuples(parts, parts) | st.frozensets(parts, max_size=2),
    max_leaves=4,
)


class Color(enum.Enum):
    RED = 1


def practise(automaton, steps):
    responses = []
    for step in steps:
        responses.append(automaton.respond(("cell", np.int64(step % 11))))
        if step % 2:
            automaton.evaluate(responses[-1] == "ab"[step % 11 % 2])
    return responses


def test_a_loaded_automaton_goes_on_as_if_there_had_been_no_break(tmp_path):
    settings = Settings(
        thresholds=Thresholds(80, 70, 60, 55), adaptive=True, anticipation="learned"
    )
    unbroken = Automaton("abcd", settings, seed=4)
    practise(unbroken, range(801))
    unbroken.save(tmp_path / "in the middle of a history")
    loaded = Automaton.load(tmp_path / "in the middle of a history")
    assert practise(loaded, range(801, 1500)) == practise(unbroken, range(801, 1500))
    assert (loaded.settings, loaded.thresholds, loaded.tactics) == (
        settings,
        unbroken.thresholds,
        unbroken.tactics,
    )
    assert list(map(loaded.belief, loaded.stimuli)) == list(
        map(unbroken.belief, unbroken.stimuli)
    )


@given(st.lists(STIMULI, max_size=5, unique=True))
def test_built_in_stimuli_come_back_equal(tmp_path_factory, stimuli):
    automaton = Automaton(2)
    path = tmp_path_factory.getbasetemp() / "stimuli.npz"
    automaton.respond_batch(stimuli)
    automaton.save(path)
    loaded = Automaton.load(path)
    loaded.respond("one more")
    assert loaded.stimuli == [*stimuli, "one more"]


def test_other_types_need_a_codec_and_the_old_file_outlives_a_failure(
    tmp_path, monkeypatch
):
    automaton = Automaton(2)
    path = tmp_path / "a.npz"
    automaton.respond((Color.RED, 1))
    with pytest.raises(AutomatonError, match=r"Color\.RED.*encode"):
        automaton.save(path)
    automaton.save(path, encode=lambda color: color.value)
    with pytest.raises(AutomatonError, match="decode"):
        Automaton.load(path)

    def fill_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(OSError, match="No space"):
        Automaton(2).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert Automaton.load(path, decode=Color).stimuli == [(Color.RED, 1)]


def test_a_newer_version_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(storage, "VERSION", 2)
        Automaton(2).save(tmp_path / "a.npz")
    with pytest.raises(
        AutomatonError, match=r"catneuro-automaton file of version 2.*up to version 1"
    ):
        Automaton.load(tmp_path / "a.npz")


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(
        path,
        **arrays | {name: change(arrays[name]) for name, change in changes.items()},
    )


def out_of_range(stimulants):
    stimulants["primary"] = 2
    return stimulants


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(
            path.read_bytes().replace(b"tactic", b"tictac", 1)
        ),
        lambda path: np.savez(path, other=np.zeros(3)),
        lambda path: rewrite(path, weights=lambda weights: weights[:, :1]),
        lambda path: rewrite(path, weights=lambda weights: weights.astype(object)),
        lambda path: rewrite(path, stimulants=out_of_range),
    ],
    ids=[
        "empty",
        "cut short",
        "changed",
        "another archive",
        "wrong shape",
        "pickled",
        "index out of range",
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    automaton = Automaton(2)
    path = tmp_path / "a.npz"
    automaton.respond("s")
    automaton.save(path)
    damage(path)
    with pytest.raises(
        AutomatonError, match=r"a\.npz is not a saved automaton, or is damaged"
    ):
        Automaton.load(path)


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).with_name("stored").iterdir()),
    ids=lambda path: path.stem,
)
def test_a_file_of_each_format_still_opens(path):
    automaton = Automaton.load(path)
    assert [automaton.belief(noun).best for noun in ("Katze", "Hund", "Haus")] == [
        "die",
        "der",
        "das",
    ]
