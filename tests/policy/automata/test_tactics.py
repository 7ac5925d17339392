from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy.automata import Automaton, Settings, Tactic, Thresholds
from policy.automata.experiments import threshold_grid


def roles_until(automaton, stimulus, evaluate, last):
    """The roles that a stimulus passes through as it is played, each with its
    confidence on entering.
    """
    seen = [automaton.belief(stimulus)]
    for _ in range(300):
        automaton.evaluate(evaluate(automaton.respond(stimulus)))
        if (belief := automaton.belief(stimulus)).role != seen[-1].role:
            seen.append(belief)
        if seen[-1].role == last and len(seen) > 1:
            break
    return [belief.role for belief in seen], [belief.confidence for belief in seen]


def test_the_first_supporter_founds_a_tactic_that_a_new_stimulus_follows(drill):
    automaton = Automaton(6)
    assert automaton.belief("new").role == "seeker"
    drill(automaton, "first", 4, 1, times=9)
    assert automaton.tactics == [Tactic(4, 1.0, 1)]
    assert automaton.belief("first").confidence < 95
    assert automaton.belief("first").chances[4] == 1
    assert (automaton.belief("new").role, automaton.respond("new")) == ("follower", 4)


@pytest.mark.parametrize(
    ("settings", "tactics"), [(Settings("standard"), 0), (Settings(borrowing=False), 1)]
)
def test_nothing_is_borrowed_by_the_standard_automaton_or_the_control(
    drill, settings, tactics
):
    automaton = Automaton(6, settings)
    drill(automaton, "first", 4, 1, times=30)
    assert len(automaton.tactics) == tactics
    assert automaton.belief("new").chances == pytest.approx(
        dict.fromkeys(range(6), 1 / 6)
    )


def test_tactics_are_tried_by_global_potency_and_left_at_a_local_one_below_1(
    drill,
):
    automaton = Automaton(6)
    drill(automaton, "a", 1, 1, times=9)
    for response in 2, 1:
        drill(automaton, response, 5 - response, 1, times=9)
    assert automaton.belief("new").best == 1, "the oldest of equals"
    drill(automaton, "other", 4, 1, times=3)
    assert automaton.tactics[0].potency == pytest.approx((1 + 3 * 1.1) / 4)
    tried = []
    for evaluation in 1, 0, 0, 0, 0:
        tried.append(automaton.respond("new"))
        automaton.evaluate(evaluation)
    assert tried == [4, 4, 4, 1, 3]
    assert automaton.belief("new").role == "seeker"


def test_a_tactic_resigns_with_its_last_supporter_and_returns_with_a_clean_record(
    drill,
):
    automaton = Automaton(6)
    drill(automaton, "supporter", 4, 1, times=9)
    drill(automaton, "sceptic", 4, 0)
    drill(automaton, "believer", 4, 1)
    assert [automaton.belief(name).role for name in ("sceptic", "believer")] == [
        "seeker",
        "follower",
    ]
    late = automaton.respond_batch(["believer"])
    drill(automaton, "supporter", 4, 0, times=4)
    assert (automaton.tactics, automaton.belief("believer").role) == ([], "seeker")
    drill(automaton, "supporter", 4, 1, times=4)
    automaton.evaluate_batch(late, [0])
    assert automaton.tactics == [Tactic(4, 1.0, 1)]
    assert automaton.belief("sceptic").role == "follower"


def test_a_stimulant_rises_and_falls_through_the_roles_at_the_four_thresholds(drill):
    automaton = Automaton(
        6,
        Settings(
            thresholds=Thresholds(
                support=95, withdrawal=85, independence=70, dependence=60
            )
        ),
    )
    drill(automaton, "teacher", 4, 1, times=30)
    roles, confidences = roles_until(
        automaton, "pupil", lambda response: response == 4, last="supporter"
    )
    assert roles == ["follower", "independent", "supporter"]
    assert 70 <= confidences[1] < 76 and 95 <= confidences[2] < 98
    roles, confidences = roles_until(
        automaton, "pupil", lambda response: response != 4, last="follower"
    )
    assert roles == ["supporter", "independent", "follower"]
    assert 70 < confidences[1] < 85 and confidences[2] < 60


def test_a_supporter_that_falls_back_reconsiders_tactics_it_had_rejected(drill):
    automaton = Automaton(6)
    drill(automaton, "teacher", 4, 1, times=9)
    drill(automaton, "pupil", 4, 0)
    drill(automaton, "pupil", 2, 1, times=9)
    roles, _ = roles_until(automaton, "pupil", lambda response: 0, last="follower")
    assert (roles, automaton.respond("pupil")) == (["supporter", "follower"], 4)


def test_a_forced_response_founds_no_tactic():
    automaton = Automaton(6)
    for _ in range(30):
        automaton.evaluate(automaton.respond("cornered", legal=[3]) == 3)
    assert automaton.tactics == []


@given(
    st.sampled_from(threshold_grid((50, 70, 95))), st.booleans(), st.integers(0, 2**32)
)
def test_tactics_are_exactly_what_the_supporters_support(thresholds, adaptive, seed):
    rng = np.random.default_rng(seed)
    automaton = Automaton(5, Settings(thresholds=thresholds, adaptive=adaptive), seed)
    for step in range(60):
        stimuli = rng.integers(0, 8, 24)
        legal = rng.random((24, 5)) < 0.7
        legal[:, step % 5] = True
        choices = automaton.respond_batch(stimuli, legal)
        assert legal[np.arange(24), choices["response"]].all()
        is_right = choices["response"] == (stimuli + step // 30) % 3
        automaton.evaluate_batch(
            choices.reshape(-1, 2), is_right.reshape(-1, 2).mean(axis=1)
        )
    supported = Counter(
        belief.best
        for belief in map(automaton.belief, range(8))
        if belief.role == "supporter"
    )
    assert {
        tactic.response: tactic.supporters for tactic in automaton.tactics
    } == supported


def thresholds_after(evaluate, adaptive=True):
    automaton = Automaton(
        6,
        Settings(
            thresholds=Thresholds(80, 75, 70, 65),
            adaptive=adaptive,
            anticipation="learned",
        ),
    )
    for _ in range(300):
        choices = automaton.respond_batch(range(300))
        automaton.evaluate_batch(choices, evaluate(choices["response"]))
    return automaton.thresholds


def test_adaptive_thresholds_fall_if_supporters_prove_right_and_rise_if_not():
    rng = np.random.default_rng(0)
    clear = thresholds_after(lambda response: response == 2)
    noise = thresholds_after(lambda _: rng.random(300))
    assert 60 <= clear.support < 70 and 90 < noise.support < 99.01
    assert noise.support > noise.withdrawal > noise.independence > noise.dependence > 65
    assert thresholds_after(lambda _: rng.random(300), adaptive=False) == Thresholds(
        80, 75, 70, 65
    )


def test_adapted_thresholds_are_the_ones_applied():
    rng = np.random.default_rng(0)
    automaton = Automaton(6, Settings(adaptive=True, anticipation="learned"))
    for _ in range(300):
        automaton.evaluate_batch(automaton.respond_batch(range(300)), rng.random(300))
    support = automaton.thresholds.support
    _, confidences = roles_until(
        automaton, "new", lambda response: response == 2, last="supporter"
    )
    assert confidences[-1] >= support > 90
