import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy.automata import Automaton, Settings


@pytest.mark.parametrize(
    ("rewards", "chances"),
    [
        ({0: 5}, [1 / 6] * 6),
        ({0: 17}, [1, 0, 0, 0, 0, 0]),
        ({0: 22, 3: 20}, [0.5, 0, 0, 0.5, 0, 0]),
        ({0: 22, 3: 18, 5: 18}, [0.5, 0, 0, 0.25, 0, 0.25]),
        ({1: 25, 2: 25, 4: 25}, [0, 1 / 3, 1 / 3, 0, 1 / 3, 0]),
    ],
    ids=["unsure", "confident", "tied", "two secondaries", "three primaries"],
)
def test_the_standard_policy_narrows_from_all_to_two_to_one(drill, rewards, chances):
    automaton = Automaton(6, Settings("standard"))
    for turn in range(25):
        for response, times in rewards.items():
            drill(automaton, "s", response, 1, times=int(turn < times))
    assert list(automaton.belief("s").chances.values()) == pytest.approx(chances)
    drawn = automaton.respond_batch(["s"] * 6000)["response"]
    assert np.bincount(drawn, minlength=6) / 6000 == pytest.approx(chances, abs=0.025)


def test_a_supporter_denied_its_response_borrows_another_tactic(drill):
    automaton = Automaton(6)
    drill(automaton, "a", 1, 1, times=20)
    drill(automaton, "b", 4, 1, times=20)
    assert automaton.respond("a", legal=[0, 2, 4]) == 4
    assert automaton.belief("a", legal=[0, 2]).chances == {0: 0.5, 2: 0.5}
    assert automaton.respond("a") == 1


def test_a_narrow_visit_does_not_hide_a_tactic_from_a_wide_one(drill):
    automaton = Automaton(6)
    drill(automaton, "teacher", 4, 1, times=9)
    assert [
        automaton.respond("pupil", legal) == 4 for legal in ([0, 1], None, [0, 1], None)
    ] == [False, True] * 2


@given(
    st.sampled_from(["standard", "tactic"]),
    st.sets(st.integers(0, 5), min_size=1),
    st.integers(0, 2**32),
)
def test_the_stated_chances_are_the_ones_played(selection, legal, seed):
    rng = np.random.default_rng(seed)
    automaton = Automaton(6, Settings(selection), seed)
    for _ in range(rng.integers(1, 25)):
        choices = automaton.respond_batch(np.arange(12) % 3)
        automaton.evaluate_batch(choices, choices["response"] % 3 == np.arange(12) % 3)
    chances = automaton.belief(0, legal).chances
    mask = np.tile(np.isin(range(6), list(legal)), (4000, 1))
    shares = (
        np.bincount(automaton.respond_batch([0] * 4000, mask)["response"], minlength=6)
        / 4000
    )
    assert shares == pytest.approx(
        [chances.get(response, 0) for response in range(6)], abs=0.035
    )
