import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fightingice_bridge.arena import (
    AWAY,
    BOUT,
    HOME,
    Arena,
    BuiltIn,
    Decisions,
    hp_of,
    new_bouts,
    rosters_of,
    take_choices,
)
from fightingice_bridge.choices import CHOICE_COUNT, CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.model import Model
from policy.episodes import DecisionSampler, new_episodes
from policy.rollouts import UNTRIED, Rollouts
from policy.selection import new_selection
from policy.settings import LearnSettings


def test_an_attack_in_reach_is_worth_its_damage(tabby, model_file):
    rosters = rosters_of(tabby, tabby, "7.1")
    players = (Model(model_file), BuiltIn.IDLE)
    bouts = new_bouts(rosters, np.zeros(1, int), np.zeros(1, int), 400)
    bouts["fight"]["players"]["x"] = bouts["seen"]["players"]["x"] = [300, 390]
    Arena(rosters, players, 1).advance(bouts)
    tried = np.array(
        [[*map(CHOICES.index, (Action.STAND_A, Action.STAND_B, Action.STAND)), UNTRIED]]
    )
    action_values = Rollouts(LearnSettings(rollout_actions=1)).action_values(
        rosters, bouts, np.zeros(1, int), tried, players, None, 0
    )
    np.testing.assert_equal(action_values, [[6, 11, 0, np.nan]])


def test_sharing_the_opponents_first_keys_changes_no_rollout(tabby, model_file):
    rosters = rosters_of(tabby, tabby, "7.1")
    rng = np.random.default_rng(0)
    model = Model(model_file)
    players = (model, BuiltIn.LOOK_AHEAD)
    bouts = new_episodes(rosters, 6, rng)
    bouts["fight"]["players"]["hp"] = bouts["seen"]["players"]["hp"] = 4000
    bouts["end_frame"] = 1800
    states = np.zeros(400, BOUT)
    sampler = DecisionSampler(
        bouts, Decisions.empty(400, model.layout), states, 1.0, rng
    )
    Arena(rosters, players, 6).run(bouts, sampler)
    legal = sampler.kept.legal
    rows = np.arange(len(legal))
    choices = (rng.random(legal.shape) * legal).argmax(1)
    action_values = Rollouts(LearnSettings(rollout_frames=60)).action_values(
        rosters, states, rows, choices[:, None], players, None, 0
    )

    plain = states[rows]
    plain["end_frame"], lead = (
        plain["fight"]["frame"] + 60,
        hp_of(plain, HOME) - hp_of(plain, AWAY),
    )
    take_choices(plain, choices)
    Arena(rosters, players, len(plain)).run(plain)
    assert (
        action_values[:, 0].tolist()
        == (hp_of(plain, HOME) - hp_of(plain, AWAY) - lead).tolist()
    )
    assert np.count_nonzero(action_values) > 50


@given(
    st.sampled_from(["policy", "epsilon-greedy", "standard", "tactic"]),
    st.integers(0, 2**32),
)
def test_every_selection_tries_distinct_legal_actions(name, seed):
    rng = np.random.default_rng(seed)
    selection = new_selection(LearnSettings(selection=name), seed)
    legal = rng.random((30, CHOICE_COUNT)) < rng.random((30, 1)) / 2
    legal[:, :2] = True
    tried = selection.choose(
        rng.normal(0, 50, legal.shape).astype("f4"),
        legal,
        rng.integers(5, size=30),
        rng,
    )
    for choices, allowed in zip(tried, legal, strict=True):
        chosen = choices[choices != UNTRIED]
        assert len(set(chosen)) == len(chosen) == min(6, allowed.sum())
        assert allowed[chosen].all()


def test_an_automaton_comes_to_try_the_best_action_first():
    rng = np.random.default_rng(0)
    selection = new_selection(LearnSettings(selection="tactic"), 0)
    legal = np.ones((50, CHOICE_COUNT), bool)
    keys = np.arange(50) % 5
    for _ in range(40):
        tried = selection.choose(np.zeros(legal.shape, "f4"), legal, keys, rng)
        selection.learn(10.0 * (tried == 7) + rng.normal(size=tried.shape))
    assert (tried[:, 0] == 7).mean() > 0.9
