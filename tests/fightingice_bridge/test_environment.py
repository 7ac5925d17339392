import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from fightingice_bridge import FightEnv, VectorFightEnv
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import Model


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker(model_file):
    check_env(gymnasium.make("catneuro/Fight-v0", opponent=str(model_file)).unwrapped)


def test_standing_still_outlasts_the_idle_player_but_not_the_look_ahead():
    for opponent, ending, reward in (
        ("idle", [False, True], 0),
        ("look-ahead", [True, False], -400),
    ):
        env = FightEnv(opponent)
        total = 0.0
        ended = [False]
        env.reset(seed=0)
        while not any(ended):
            _, gain, *ended, _ = env.step(CHOICES.index(Action.STAND))
            total += gain
        assert (ended, total) == (ending, reward)


def test_rewards_add_up_to_each_rounds_result_across_resets(model_file):
    env = VectorFightEnv(16, model_file)
    rng = np.random.default_rng(0)
    observations, info = env.reset(seed=1)
    totals = np.zeros(16)
    finished = 0
    while finished < 24:
        actions = (rng.random(info["action_mask"].shape) * info["action_mask"]).argmax(
            1
        )
        observations, rewards, terminated, truncated, info = env.step(actions)
        totals += rewards
        assert observations in env.observation_space
        assert totals.tolist() == (info["hp"][:, 0] - info["hp"][:, 1]).tolist()
        finished += (terminated | truncated).sum()
        totals[terminated | truncated] = 0


def test_bad_input_is_refused():
    with pytest.raises(GameError, match="no opponent 'Thunder'"):
        FightEnv("Thunder")
    env = FightEnv()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(GameError, match="from 0 to 42"):
        env.step(43)


def play_on(env, steps):
    """Return all that an environment gives for its last legal actions."""
    return [env.step(np.flatnonzero(env.action_masks())[-1]) for _ in range(steps)]


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]
)
def test_a_copy_goes_on_as_the_original_does(model_file, duplicate):
    env = FightEnv(Model(model_file))
    env.reset(seed=0)
    play_on(env, 10)
    twin = duplicate(env)
    np.testing.assert_equal(play_on(twin, 300), play_on(env, 300))
    np.testing.assert_equal(twin.reset(), env.reset())


def test_the_masks_are_those_of_the_info():
    env = FightEnv()
    env.reset(seed=0)
    for _ in range(30):
        ((*_, info),) = play_on(env, 1)
        assert env.action_masks().dtype == bool
        assert env.action_masks().tolist() == info["action_mask"].tolist()


def test_a_reset_mask_leaves_the_other_rounds_as_they_were(model_file):
    env = VectorFightEnv(4, model_file)
    env.reset(seed=0)
    for _ in range(20):
        env.step(42 - env.action_masks()[:, ::-1].argmax(1))
    twin = copy.deepcopy(env)
    mask = np.array([True, False, False, True])
    _, info = env.reset(options={"reset_mask": mask})
    assert (info["frame"] == 15).tolist() == mask.tolist()
    for _ in range(20):
        results = [each.step([1] * 4)[:4] for each in (env, twin)]
        for ours, theirs in zip(*results, strict=True):
            np.testing.assert_array_equal(ours[~mask], theirs[~mask])
    with pytest.raises(GameError, match="4 booleans"):
        env.reset(options={"reset_mask": [0, 3]})


def test_the_documented_id_makes_an_environment_that_draws_its_round():
    name = "fightingice_bridge.environment:catneuro/Fight-v0"
    env = gymnasium.make(name, opponent="idle", side="p2", render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(CHOICES.index(Action.FOR_JUMP))
    assert (before.shape[2], before.dtype) == (3, np.uint8)
    assert (env.render() != before).any()
    with pytest.raises(GameError, match="rgb_array"):
        FightEnv(render_mode="human")


def test_an_opponent_that_raises_leaves_the_environment_to_be_reset():
    env = FightEnv(lambda view: view.legal[0] if view.frame < 30 else "nonsense")
    env.reset(seed=0)
    with pytest.raises(GameError, match="returned 'nonsense' in frame 30"):
        play_on(env, 20)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    assert env.reset()[1]["frame"] == 15


def test_hp_and_the_clock_follow_the_other_inputs_if_they_are_asked_for():
    observed = []
    for hp_and_clock in (False, True):
        env = FightEnv(opponent="look-ahead", hp_and_clock=hp_and_clock)
        env.reset(seed=0)
        observed.append(np.array([env.step(0)[0] for _ in range(60)]))
        assert env.observation_space.contains(observed[-1][-1])
    plain, full = observed
    assert plain.shape[1] == 178
    assert np.array_equal(full[:, :178], plain)
    assert (full[0, 178:] != full[-1, 178:]).any()
