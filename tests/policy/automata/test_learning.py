import numpy as np
import pytest
from scipy import stats

from policy.automata import Automaton, Settings

STANDARD = Settings("standard")


def odds(automaton, stimulus, response):
    """A response's weight over all the others', which an update multiplies by its
    compensation.
    """
    share = automaton.belief(stimulus).weights[response]
    return share / (1 - share)


def test_selection_confidence_is_the_lower_of_two_tests_of_proportions(drill):
    automaton = Automaton(6, STANDARD)
    drill(automaton, "s", 2, 1, times=9)
    drill(automaton, "s", 4, 1, times=3)
    p1, p2 = np.array([1.1**9, 1.1**3]) / (4 + 1.1**9 + 1.1**3)
    z = [(p1 - p) / np.sqrt((p1 * (1 - p1) + p * (1 - p)) / 12) for p in (1 / 6, p2)]
    assert automaton.belief("s").confidence == pytest.approx(
        100 * stats.norm.cdf(min(z))
    )


@pytest.mark.parametrize(
    ("evaluation", "threshold", "confident", "other"),
    [
        (1.0, 50, 1.1, 1.1),
        (0.75, 50, 1.075, 1.075),
        (0.5, 50, 0.999, 0.975),
        (0.25, 50, 0.96, 0.98),
        (0.0, 50, 0.85, 0.9),
        (0.25, 74, 0.96, 0.98),
        (0.25, 75, 1.025, 1.025),
        (0.5, 75, 1.05, 1.05),
        (0.0, 75, 0.85, 0.9),
    ],
)
def test_compensation_follows_postulate_8(
    drill, evaluation, threshold, confident, other
):
    automaton = Automaton(6, Settings("standard", compensation_threshold=threshold))
    drill(automaton, "known", 0, 1, times=17)
    assert 98 < automaton.belief("known").confidence < 99.99
    before = odds(automaton, "known", automaton.respond("known"))
    guess = automaton.respond("new")
    automaton.evaluate(evaluation)
    assert odds(automaton, "known", 0) / before == pytest.approx(confident)
    assert odds(automaton, "new", guess) * 5 == pytest.approx(other)


def test_a_follower_is_anticipated_to_be_right_but_an_unconfident_supporter_is_not(
    drill,
):
    for first, compensation in ("follower", 0.975), ("supporter", 1.05):
        automaton = Automaton(6)
        drill(automaton, "supporter", 0, 1, times=9)
        automaton.respond(first)
        guess = automaton.respond("seeker", legal=[1, 2])
        automaton.evaluate(0.5)
        assert odds(automaton, "seeker", guess) == pytest.approx(compensation)


def test_at_the_greatest_confidence_rewards_stop_but_penalties_do_not(drill):
    automaton = Automaton(6, STANDARD)
    drill(automaton, "s", 0, 1, times=40)
    saturated = odds(automaton, "s", 0)
    drill(automaton, "s", 0, 1, times=5)
    assert odds(automaton, "s", 0) == saturated
    drill(automaton, "s", 0, 0)
    assert odds(automaton, "s", 0) == pytest.approx(0.85 * saturated)


def test_it_can_still_learn_after_more_penalties_than_a_float_can_hold():
    automaton = Automaton(2, STANDARD)
    for _ in range(400):
        automaton.evaluate_batch(automaton.respond_batch([0] * 50), np.zeros(50))
    for _ in range(200):
        automaton.evaluate(automaton.respond(0))
    assert automaton.belief(0).weights[1] > 0.6


def test_a_response_that_becomes_legal_later_starts_at_the_mean_weight():
    automaton = Automaton("abc", STANDARD)
    for _ in range(30):
        automaton.evaluate(automaton.respond("s", legal="ab") == "a")
    assert set(automaton.belief("s").weights) == {"a", "b"}
    assert automaton.belief("s", legal="abc").weights["c"] == pytest.approx(1 / 3)


def noisy_accuracy(settings, visits=100):
    """Each stimulus has its own level, and its right response adds only about as much
    as the noise.
    """
    rng = np.random.default_rng(5)
    stimuli = np.arange(200)
    level = rng.uniform(0.3, 0.6, 200)
    right = rng.integers(0, 3, 200)
    automaton = Automaton(20, settings)
    for _ in range(visits):
        choices = automaton.respond_batch(stimuli)
        evaluations = (
            level + 0.2 * (choices["response"] == right) + rng.normal(0, 0.15, 200)
        )
        automaton.evaluate_batch(choices, evaluations.clip(0, 1))
    return np.mean(
        [automaton.belief(stimulus).best == right[stimulus] for stimulus in stimuli]
    )


def test_learned_anticipation_works_where_a_right_response_need_not_score():
    assert noisy_accuracy(Settings(anticipation="learned")) > 0.7
    assert noisy_accuracy(Settings(anticipation="counted")) < 0.4


def test_learned_anticipation_keeps_a_right_response_once_it_is_the_only_one_played():
    assert noisy_accuracy(Settings(anticipation="learned"), visits=400) > 0.93


def test_learned_anticipation_leaves_a_tactic_that_never_scores(drill):
    automaton = Automaton(4, Settings(anticipation="learned"))
    drill(automaton, "teacher", 0, 1, times=15)
    assert automaton.belief("pupil").best == 0
    for _ in range(100):
        automaton.evaluate(automaton.respond("pupil") == 3)
    assert automaton.belief("pupil").chances[3] == 1
